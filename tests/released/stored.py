"""Saves a desk on the stand-in GitHub, with what the systems around it remember, and puts it back."""

import itertools
import json
import subprocess
from dataclasses import asdict
from datetime import datetime
from pathlib import Path

from cryptography.fernet import Fernet
from mcp.server.auth.provider import RefreshToken
from mcp.shared.auth import OAuthClientInformationFull

from released.world import WEBSITE
from rig.desk import LEDGER, git
from rig.github import Comment, Issue, Pull, commit
from rig.telegram import BOT

REPOSITORY = Path(__file__).with_name("repository.txt")
SURROUNDINGS = Path(__file__).with_name("surroundings.json")
VAULT_KEY = "bWFkZS11cC12YXVsdC1rZXktZm9yLXRoZS10ZXN0cyE="
SECRETS = {"APP_TOKEN", "CALENDAR_URLS", "SITE_URL", "TELEGRAM_BOT_TOKEN", "TODO_TOKEN", "TRACKER_URL"}
SECRETS |= {"MAIL_HOST", "MAIL_PASSWORD", "MAIL_USER", "QUIETDESK_VAULT_KEY"}
"""What the desk's repository holds as secrets, besides a model key."""


def connect(desk, outside, telegram):
    """Give the desk the addresses and the secrets of the stand-ins."""
    desk.repo.website_url = WEBSITE
    desk.env |= outside.env | telegram.env | {"QUIETDESK_VAULT_KEY": VAULT_KEY, "TRACKER_URL": outside.tracker.url}


def save(desk, outside, telegram):
    # The ledger is only ever read at its tip, and its history would be a hundred copies of state.json.
    tip = git(desk.store, "commit-tree", f"{LEDGER}^{{tree}}", "-m", "The ledger, without its history")
    git(desk.store, "update-ref", f"refs/heads/{LEDGER}", tip)
    REPOSITORY.write_bytes(subprocess.check_output(["git", "-C", desk.store, "fast-export", "--all"]))
    grants = outside.tracker.grants
    surroundings = {
        "github": [_saved_item(item) for item in desk.repo.items],
        "telegram": {message.id: message.text for message in telegram.sent},
        "todo": outside.todo.tasks(),
        "tracker": {
            "url": outside.tracker.url,
            "clients": [client.model_dump(mode="json", exclude_none=True) for client in grants.clients.values()],
            "refresh tokens": [token.model_dump(mode="json", exclude_none=True) for token in grants.refresh.values()],
        },
    }
    SURROUNDINGS.write_text(json.dumps(surroundings, indent=1, ensure_ascii=False, default=str) + "\n", "utf-8")


def restore(desk, outside, telegram):
    """Replace all that a hosted desk holds. Returns, by id, the messages that its owner had got on Telegram."""
    surroundings = json.loads(SURROUNDINGS.read_text("utf-8"))
    connect(desk, outside, telegram)
    with REPOSITORY.open("rb") as stream:
        subprocess.run(["git", "-C", desk.store, "fast-import", "--quiet", "--force"], stdin=stream, check=True)
    _restore_items(desk.repo, surroundings["github"])
    _restore_sign_in(desk, outside.tracker, surroundings["tracker"])
    (outside.todo.folder / "tasks.json").write_text(json.dumps(surroundings["todo"]))
    # The ledger remembers the ids of the earlier messages, so new ones must differ.
    telegram._ids = itertools.count(1000)
    telegram._next_update += 1000
    for number, text in surroundings["telegram"].items():
        telegram._messages[int(number)] = {"message_id": int(number), "from": {"id": BOT, "is_bot": True}, "text": text}
    git(desk.path, "fetch", "-q", desk.store, "main")
    git(desk.path, "reset", "-q", "--hard", "FETCH_HEAD")
    return surroundings["telegram"]


def _saved_item(item):
    names = ["number", "title", "body", "by", "state", "created_at", "updated_at"]
    if isinstance(item, Pull):
        names += ["branch", "base", "head", "base_sha", "merged_by", "merge_commit"]
    return {name: getattr(item, name) for name in names} | {"comments": [asdict(each) for each in item.comments]}


def _restore_items(repo, items):
    for item in items:
        fields = _with_times(item) | {"comments": [Comment(**_with_times(each)) for each in item["comments"]]}
        repo._items.append(Pull(source=repo, **fields) if "branch" in item else Issue(**fields))
    repo._comment_ids = itertools.count(1000)


def _with_times(fields):
    times = {name: datetime.fromisoformat(text) for name, text in fields.items() if name.endswith("_at") and text}
    return fields | times


def _restore_sign_in(desk, tracker, saved):
    """A sign-in is sealed with its server's address, so it is sealed again with nothing but the port changed."""
    old_origin, new_origin = saved["url"].removesuffix("/mcp"), tracker.url.removesuffix("/mcp")
    for client in saved["clients"]:
        tracker.grants.clients[client["client_id"]] = OAuthClientInformationFull(**client)
    for token in saved["refresh tokens"]:
        tracker.grants.refresh[token["token"]] = RefreshToken(**token | {"resource": tracker.url})
    cipher, sealed = Fernet(VAULT_KEY), desk.state()["vault"]["tracker"]
    moved = cipher.encrypt(cipher.decrypt(sealed).replace(old_origin.encode(), new_origin.encode())).decode()
    state = git(desk.store, "show", f"{LEDGER}:state.json")
    commit(desk.repo, LEDGER, {"state.json": state.replace(sealed, moved)})
