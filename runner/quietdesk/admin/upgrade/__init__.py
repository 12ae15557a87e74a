"""Proposing this version's runner and workflow for a desk. Nothing changes until that is merged."""

import hashlib
import json
import re
from collections.abc import Mapping

from quietdesk.admin.scaffold import manifest
from quietdesk.admin.upgrade import workflow_edits
from quietdesk.admin.upgrade.versions import CHANGELOG, changes_since, declared_version, is_newer, running_version
from quietdesk.base.errors import DeskError
from quietdesk.base.git import BRANCH_PREFIX, GitError
from quietdesk.base.git.mirror import Mirror, blob_id
from quietdesk.base.markdown.escaping import inert
from quietdesk.base.text import abridged, code, count, fenced
from quietdesk.context import Context
from quietdesk.desk import workflow_secrets
from quietdesk.desk.fields import decode
from quietdesk.desk.load import Desk
from quietdesk.ledger import history
from quietdesk.services.forge import PullRequest

RECORD = "runner/shipped.json"
"""What the last upgrade brought, before the owner's choices were put back into it."""
_OWNERS_TO_EDIT = re.compile(r"README\.md|CHANGELOG\.md|LICENSE|\.gitignore|docs/.+")


def propose(ctx: Context) -> PullRequest | None:
    mirror = ctx.branches
    main = mirror.fetch(ctx.default_ref)
    files, desk = mirror.files(main), ctx.committed()[1]
    new = manifest.runner_files()
    old = files.read([*new, *(path for path in files.modes if path.startswith("runner/quietdesk/"))])
    versions = _versions(old)
    shipped, base = _as_shipped(mirror, main)
    edited = [
        path for path in old if path in shipped and files.ids[path] != shipped[path] and old[path] != new.get(path)
    ]
    kept = [path for path in new if _OWNERS_TO_EDIT.fullmatch(path) and _is_owners(path, files.ids, shipped)]
    own = decode(workflow_secrets.PATH, old[workflow_secrets.PATH]) if workflow_secrets.PATH in old else None
    merged, lost = (
        workflow_edits.carried(base, own, new[workflow_secrets.PATH].decode(), desk.secrets) if own else ("", [])
    )
    # A desk that runs on its owner's machine may have had its workflow deleted.
    if own is None and workflow_secrets.PATH in shipped:
        kept.append(workflow_secrets.PATH)
    wanted = dict.fromkeys(old) | new | ({workflow_secrets.PATH: merged.encode()} if own else {})
    changes = {path: content for path, content in wanted.items() if path not in kept and content != old.get(path)}
    if not changes:
        return None
    record = {
        "workflow": new[workflow_secrets.PATH].decode(),
        "files": {path: blob_id(new[path]) for path in sorted(new)},
    }
    changes[RECORD] = recorded = json.dumps(record, indent=1).encode() + b"\n"
    title = f"Decision: upgrade Quietdesk to {versions[1]}"
    mark = hashlib.sha256(main.encode() + recorded).hexdigest()[:8]
    branch = f"{BRANCH_PREFIX}assistant/decision-upgrade-{mark}"
    replaced = [path for path in edited if path in changes and path != workflow_secrets.PATH]
    outdated = [path for path in kept if old.get(path) != new[path]]
    body = _body(ctx, desk, versions, new[CHANGELOG].decode(), len(changes) - 1, outdated, replaced, lost)
    if not mirror.tip(branch):
        _push(
            mirror,
            mirror.commit(main, changes, f"Upgrade Quietdesk to {versions[1]}\n", ctx.clock(), [manifest.LAUNCHER]),
            branch,
        )
    pull = ctx.forge.open(branch, title, body)
    for other in ctx.forge.waiting():
        if "/decision-upgrade-" in other.branch and other.number != pull.number:
            ctx.forge.close(other.number, f"Pull request {pull.number} takes the place of this.")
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
    return files.ids, files.read([workflow_secrets.PATH]).get(workflow_secrets.PATH, b"").decode(errors="replace")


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
    ctx: Context,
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
    transaction = ctx.ledger.read()
    runs = count(len(history.read(transaction, transaction.paths("runs/"))), "run")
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
