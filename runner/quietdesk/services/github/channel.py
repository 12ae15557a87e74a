"""Chat in the desk's own issues and pull requests.

An event only wakes the workflow. What was said is always read from the API, so a lost event loses no message.
"""

import re
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from typing import Any
from urllib.parse import quote

from pydantic import AwareDatetime

from quietdesk.base.markdown.escaping import inert
from quietdesk.base.schedule import iso
from quietdesk.base.text import code, one_line, printable
from quietdesk.model.chat import Address, Attachment, IncomingMessage
from quietdesk.model.record import Record
from quietdesk.services.channel import ChannelError, MessageBatch, Part
from quietdesk.services.github.comment_text import parted, pieces
from quietdesk.services.github.conventions import is_marked, marked
from quietdesk.services.github.polling_api import Missing, PollingApi

LOOK_BACK = timedelta(hours=1)
OVERLAP = timedelta(minutes=5)
"""A comment can be listed later than a newer one."""
CLUTTER = 50
"""So many things that are no message move the cursor too, or an idle poll would read ever more of them."""
_time = datetime.fromisoformat
_READING = "read new issues and comments"


class _Cursor(Record):
    since: AwareDatetime
    seen: list[str] = []
    """The keys of the messages that were taken in from that time on."""


@dataclass(frozen=True)
class _Post:
    """An issue, a comment or a review, by anyone."""

    kind: str
    id: int
    chat: str
    at: datetime
    raw: Any

    @property
    def key(self) -> str:
        return f"{self.kind}-{self.id}"


def connect(repository: str, env: Mapping[str, str]) -> "GitHubChannel | None":
    return GitHubChannel(PollingApi(repository, env)) if repository and env.get("GITHUB_TOKEN", "").strip() else None


def first_cursor(now: datetime) -> str:
    """What an empty cursor stands for. Once one is stored, no message is too old to be found."""
    return _Cursor(since=now - LOOK_BACK).model_dump_json()


class GitHubChannel:
    name = "github"
    keeps: timedelta | None = None

    def __init__(self, api: PollingApi) -> None:
        self._api = api
        self._closed = threading.Event()

    def poll(self, cursor: str, now: datetime, wait: float = 0) -> MessageBatch:
        place, end = _Cursor.model_validate_json(cursor or first_cursor(now)), time.monotonic() + wait
        while True:
            batch, left = self._look(place, now), end - time.monotonic()
            # GitHub has no long polling.
            if batch.cursor or left <= 0 or self._closed.wait(min(left, 0.2 if self._api.is_local else 5)):
                return batch

    def start(self, text: str, now: datetime) -> MessageBatch:
        """Open an issue for words that came with no place for an answer, as a dispatch's do. No poll repeats them."""
        title = inert(one_line(text, 80))
        number = self._api.post("open an issue", "issues", title=title, body=marked(pieces(text)[0], "chat"))["number"]
        key, address = f"issue-{number}", Address(channel=self.name, chat=str(number))
        return MessageBatch(
            [IncomingMessage(key=key, id=key, address=address, at=now, text=text)], receipt=f"issues/{number}"
        )

    def confirm(self, batch: MessageBatch) -> None:
        with suppress(ChannelError):
            for path in batch.receipt.split():
                with suppress(Missing):
                    self._api.post("react", f"{path}/reactions", content="eyes")

    def fetch(self, attachment: Attachment) -> bytes:
        raise ChannelError("Files that are attached on GitHub cannot be read.", "Paste the text.", lasting=True)

    def split(self, markdown: str) -> list[Part]:
        return [{"text": piece} for piece in pieces(markdown)]

    def send(self, address: Address, part: Part) -> str:
        if not re.fullmatch(r"[0-9]+", address.chat):
            raise ChannelError(f"{code(address.chat)} is not the number of an issue or a pull request.", lasting=True)
        path = f"issues/{address.chat}/comments"
        return str(self._api.post(f"comment on #{address.chat}", path, body=marked(part["text"], "chat"))["id"])

    def send_voice(self, address: Address, opus: bytes) -> None:
        """There are no voice notes here."""

    def typing(self, address: Address) -> None:
        """The reaction has shown that an answer is coming."""

    def close(self) -> None:
        self._closed.set()
        self._api.close()

    def _look(self, place: _Cursor, now: datetime) -> MessageBatch:
        # GitHub leaves out the second that is named. A whole hour keeps the address, and so its ETag, from changing.
        since = iso((place.since - timedelta(seconds=1)).replace(minute=0, second=0))
        # Newest first, so that one which arrives between two pages repeats an item and hides none.
        query = {"since": since, "sort": "created", "direction": "desc"}
        comments = list(self._api.every(_READING, "issues/comments", **query))
        issues = list(self._api.every(_READING, "issues", state="all", **query))
        posts = {post.key: post for post in self._posts(issues, comments) if post.at >= place.since}
        may_write = cache(self._may_write)
        heard = [
            self._message(post)
            for post in sorted(posts.values(), key=lambda post: (post.at, post.kind != "issue", post.id))
            if post.key not in place.seen and _is_a_persons(post.raw) and may_write(post.raw["user"]["login"])
        ]
        messages = [message for message, _ in heard if message.text or message.quoted]
        changes = [at for each in comments + issues if (at := _time(each["updated_at"])) >= place.since]
        start = max(place.since, min(now, max(changes, default=place.since)) - OVERLAP)
        if not messages and sum(at < start for at in changes) < CLUTTER:
            return MessageBatch()
        known = {*place.seen, *(message.key for message, _ in heard)}
        seen = sorted(key for key, post in posts.items() if key in known and post.at >= start)
        receipt = " ".join(path for _, path in heard if path)
        return MessageBatch(messages, _Cursor(since=start, seen=seen).model_dump_json(), receipt)

    def _posts(self, issues: list[Any], comments: list[Any]) -> Iterator[_Post]:
        for each in comments:
            yield _Post("comment", each["id"], each["issue_url"].rpartition("/")[2], _time(each["created_at"]), each)
        for each in issues:
            chat = str(each["number"])
            if "pull_request" not in each:
                yield _Post("issue", each["number"], chat, _time(each["created_at"]), each)
            elif each["state"] == "open":
                for review in self._api.every(_READING, f"pulls/{chat}/reviews"):
                    if review.get("submitted_at"):  # The token's owner is shown their own drafts.
                        yield _Post("review", review["id"], chat, _time(review["submitted_at"]), review)

    def _message(self, post: _Post) -> tuple[IncomingMessage, str]:
        """With the path that takes its reaction. A review takes none, but its first comment does."""
        text, quoted = parted(post.raw.get("body") or "")
        texts, quotes, path = [text], [quoted], ""
        if post.kind == "comment":
            path = f"issues/comments/{post.id}"
        elif post.kind == "issue":
            texts, path = [printable(post.raw["title"]).strip(), text], f"issues/{post.id}"
        else:
            for each in self._api.every(_READING, f"pulls/{post.chat}/reviews/{post.id}/comments"):
                text, quoted = parted(each["body"])
                line = printable(each["diff_hunk"]).rpartition("\n")[2][1:]
                texts.append(f"On {code(each['path'])}: {text}")
                quotes += [f"{code(each['path'])}: {line}", quoted]
                path = path or f"pulls/comments/{each['id']}"
        message = IncomingMessage(
            key=post.key,
            id=str(post.id) if post.kind == "comment" else post.key,
            address=Address(channel=self.name, chat=post.chat),
            at=post.at,
            text="\n\n".join(filter(None, texts)),
            quoted="\n\n".join(filter(None, quotes)),
        )
        return message, path

    def _may_write(self, login: str) -> bool:
        """`author_association` counts a collaborator who may only read, and misses a private member."""
        try:
            found = self._api.get("see who may write", f"collaborators/{quote(login, safe='')}/permission")
        except Missing:
            return False
        return found["permission"] in ("admin", "write")


def _is_a_persons(raw: Any) -> bool:
    return bool(raw["user"]) and raw["user"]["type"] == "User" and not is_marked(raw.get("body"))
