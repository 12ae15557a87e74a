"""Proposing this version's runner and workflow for a desk. Nothing changes until that is merged."""

import hashlib
import json
import re
from collections.abc import Mapping

from quietdesk.desk import workflow
from quietdesk.desk.fields import decode
from quietdesk.desk.load import Desk
from quietdesk.forge.base import PullRequest
from quietdesk.git import BRANCH_PREFIX, GitError
from quietdesk.git.mirror import Mirror, blob_id
from quietdesk.ledger import history
from quietdesk.model.errors import DeskError
from quietdesk.model.markdown import inert
from quietdesk.model.text import abridged, code, count, fenced
from quietdesk.office import Office
from quietdesk.scaffold import manifest
from quietdesk.upgrade import choices
from quietdesk.upgrade.versions import CHANGELOG, changes_since, declared_version, is_newer, running_version

RECORD = "runner/shipped.json"
"""What the last upgrade brought, before the owner's choices were put back into it."""
_OWNERS_TO_EDIT = re.compile(r"README\.md|CHANGELOG\.md|LICENSE|\.gitignore|docs/.+")


def propose(office: Office) -> PullRequest | None:
    mirror = office.branches
    main = mirror.fetch(office.default_ref)
    files, desk = mirror.files(main), office.committed()[1]
    new = {path: content for path, content in manifest.desk_files().items() if path not in manifest.STARTER}
    old = files.read([*new, *(path for path in files.modes if path.startswith("runner/quietdesk/"))])
    versions = _versions(old)
    shipped, base = _as_shipped(mirror, main)
    edited = [
        path for path in old if path in shipped and files.ids[path] != shipped[path] and old[path] != new.get(path)
    ]
    kept = [path for path in new if _OWNERS_TO_EDIT.fullmatch(path) and _is_owners(path, files.ids, shipped)]
    own = decode(workflow.PATH, old[workflow.PATH]) if workflow.PATH in old else None
    merged, lost = choices.carried(base, own, new[workflow.PATH].decode(), desk.secrets) if own else ("", [])
    # A desk that runs on its owner's machine may have had its workflow deleted.
    if own is None and workflow.PATH in shipped:
        kept.append(workflow.PATH)
    wanted = dict.fromkeys(old) | new | ({workflow.PATH: merged.encode()} if own else {})
    changes = {path: content for path, content in wanted.items() if path not in kept and content != old.get(path)}
    if not changes:
        return None
    record = {"workflow": new[workflow.PATH].decode(), "files": {path: blob_id(new[path]) for path in sorted(new)}}
    changes[RECORD] = recorded = json.dumps(record, indent=1).encode() + b"\n"
    title = f"Decision: upgrade Quietdesk to {versions[1]}"
    mark = hashlib.sha256(main.encode() + recorded).hexdigest()[:8]
    branch = f"{BRANCH_PREFIX}assistant/decision-upgrade-{mark}"
    replaced = [path for path in edited if path in changes and path != workflow.PATH]
    outdated = [path for path in kept if old.get(path) != new[path]]
    body = _body(office, desk, versions, new[CHANGELOG].decode(), len(changes) - 1, outdated, replaced, lost)
    if not mirror.tip(branch):
        _push(
            mirror,
            mirror.commit(main, changes, f"Upgrade Quietdesk to {versions[1]}\n", office.clock(), [manifest.LAUNCHER]),
            branch,
        )
    pull = office.forge.open(branch, title, body)
    for other in office.forge.waiting():
        if "/decision-upgrade-" in other.branch and other.number != pull.number:
            office.forge.close(other.number, f"Pull request {pull.number} takes the place of this.")
    return pull


def _versions(old: Mapping[str, bytes]) -> tuple[str | None, str]:
    """The desk's version, if it can be read, and this one."""
    after = running_version()
    try:
        before = declared_version(old["pyproject.toml"])
    except (KeyError, ValueError):
        return None, after
    if is_newer(before, after):
        raise DeskError(f"The desk has Quietdesk {before}, and this is the older {after}.", "Run a newer copy.")
    return before, after


def _as_shipped(mirror: Mirror, main: str) -> tuple[Mapping[str, str], str]:
    """Each file's id, and the workflow. A desk that was never upgraded has them in the commit that made it."""
    if content := mirror.files(main).read([RECORD]).get(RECORD):
        try:
            return dict((record := json.loads(content))["files"]), str(record["workflow"])
        except (ValueError, KeyError, TypeError):
            raise DeskError("This cannot be read.", "Restore it from git history.", file=RECORD) from None
    first = mirror.git("log", "--format=%H", "--no-renames", "--diff-filter=A", main, "--", manifest.LAUNCHER).split()
    files = mirror.files(first[-1] if first else main)
    return files.ids, files.read([workflow.PATH]).get(workflow.PATH, b"").decode(errors="replace")


def _is_owners(path: str, present: Mapping[str, str], shipped: Mapping[str, str]) -> bool:
    """Whether the owner has edited it, deleted it, or has a file of their own by that name."""
    return present.get(path) != shipped.get(path)


def _push(mirror: Mirror, commit: str, branch: str) -> None:
    try:
        mirror.push(commit, branch, None)
    except GitError as error:
        if not error.is_about_workflow:
            raise
        raise DeskError(
            "This token may not change a workflow.", "Run `gh auth refresh -s workflow`, and try again."
        ) from None


def _body(
    office: Office,
    desk: Desk,
    versions: tuple[str | None, str],
    changelog: str,
    changed: int,
    kept: list[str],
    replaced: list[str],
    lost: list[str],
) -> str:
    def listed(heading: str, lines: list[str]) -> list[str]:
        return [f"## {heading}", "\n".join(f"- {inert(each)}" for each in abridged(lines, 20))] if lines else []

    # The ledger is only read: until the merge, the desk's present runner must still be able to open it.
    page = office.ledger.page()
    runs = count(len(history.read(page, page.paths("runs/"))), "run")
    errors = [str(each) for each in desk.errors]
    before, after = versions
    parts = [
        f"Merge to move from {before or 'an unknown version'} to {after}. It changes {count(changed, 'file')} of the "
        "runner, its workflow and its manual, and none of your jobs, roles, settings or memory.",
        f"This version opens the ledger, with its {runs}.",
    ]
    for version, entries in changes_since(before, changelog).items():
        parts += [f"## What to know about {version}", entries]
    if lost:
        parts += ["## Your workflow lines that could not be kept", "Put back any that you still need."]
        parts.append(fenced("\n".join(lost)))
    parts += [
        *listed("Replaced, although you had edited them", list(map(code, replaced))),
        *listed("Left as you have them", list(map(code, kept))),
        *listed("What this version finds wrong with the desk", errors),
    ]
    return "\n\n".join(parts)
