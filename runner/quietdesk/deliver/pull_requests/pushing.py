"""Putting an effect's commit on its pull request's branch, once, wherever an earlier attempt stopped."""

import re
from collections.abc import Sequence

from quietdesk.base.git import BRANCH_PREFIX, RUN_TRAILER, GitError
from quietdesk.base.git.mirror import Mirror
from quietdesk.context import Context
from quietdesk.deliver.lease import DeliveryLease
from quietdesk.deliver.pull_requests import branch_contents, combining, lifecycle
from quietdesk.ledger import action_batches, outbox
from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.ledger.state import PendingCommit, PushedCommit, Review
from quietdesk.model.memory import without_highlights
from quietdesk.model.pull_request_content import Proposal, Result

_ATTEMPTS = 3
_BATCH = 100


def land(ctx: Context, lease: DeliveryLease, pending: PendingCommit) -> None:
    """One step towards landing. If the pull request turns out to have ended, the effect stays pending."""
    for attempt in range(_ATTEMPTS):
        try:
            return (_revise if pending.revises else _land)(ctx, lease, pending)
        except GitError:  # The owner pushed to the branch just then, or the reply was lost.
            if attempt == _ATTEMPTS - 1:
                raise
    return None


def _land(ctx: Context, lease: DeliveryLease, pending: PendingCommit) -> None:
    mirror, transaction = ctx.branches, ctx.ledger.read()
    shared = (
        each for each in transaction.state.reviews if pending.kind == each.kind == "work" and each.role == pending.role
    )
    # The name comes from the run, so a tick that takes over after a crash finds the same branch.
    fresh = Review(
        kind=pending.kind,
        opened=ctx.clock(),
        role=pending.role,
        branch=f"{BRANCH_PREFIX}{pending.role}/{pending.kind}-{pending.run}",
    )
    review = next(shared, fresh)
    pull = ctx.forge.find(review.branch)
    ended = pull is not None and pull.state != "open"
    tip = mirror.fetch(pull.head) if pull and ended else mirror.tip(review.branch)
    built = _built(mirror, tip)
    if pending.run not in built and review is not fresh and (ended or tip is None):
        lease.save(
            "Note a verdict", lambda transaction: lifecycle.settle(transaction, review.branch, pull, ctx.clock())
        )
        return
    # A role's results share one push, or a busy tick would spend its time, and GitHub's limits, on a push for each.
    alike = [
        each
        for each in transaction.state.pending_commits
        if pending.kind == each.kind == "work" and each.role == pending.role
    ]
    batch = [pending, *(each for each in alike[:_BATCH] if each != pending)]
    if pending.run not in built and not ended:
        if pending.kind == "decision" and combining.combine(ctx, lease, pending):
            return
        built |= _push(ctx, transaction, [each for each in batch if each.run not in built], review.branch, tip)

    def note(transaction: LedgerTransaction) -> None:
        if (known := transaction.state.review(review.branch)) is None:
            # Its verdict may have been entered meanwhile; describing it again finds that out.
            transaction.state.reviews.append(known := review.model_copy(update={"pushed": []}))
        for each in (each for each in batch if each is pending or each.run in built):
            transaction.state.pending_commits.remove(each)
            known.pushed.append(PushedCommit(commit=each, parent=built.get(each.run, "")))
        known.described = False

    lease.save(f"Land {pending.run}", note)


def _revise(ctx: Context, lease: DeliveryLease, pending: PendingCommit) -> None:
    """Only the very version that the run saw can be revised."""
    mirror, transaction = ctx.branches, ctx.ledger.read()
    review, pull = transaction.state.review(pending.revises), ctx.forge.find(pending.revises)
    is_open = pull is not None and pull.state == "open"
    tip = mirror.fetch(pull.head) if pull and not is_open else mirror.tip(pending.revises)
    parent = _built(mirror, tip).get(pending.run) if review else None
    if review and parent is None and is_open and tip == pending.head:
        if combining.combine(ctx, lease, pending):
            return
        old = branch_contents.DecisionItems.of(transaction, review).proposal
        paths = [change.path for change in old.changes]
        undone = dict.fromkeys(paths) | mirror.files(mirror.fetch(old.base)).read(paths)
        parent = _push(ctx, transaction, [pending], review.branch, tip, undone)[pending.run]

    def note(transaction: LedgerTransaction) -> None:
        transaction.state.pending_commits.remove(pending)
        if parent and (known := transaction.state.review(pending.revises)):
            known.pushed.append(PushedCommit(commit=pending, parent=parent))
            known.described = False
            return
        transaction.writes[pending.path] = None
        for batch in [each for each in transaction.state.action_batches if each.run == pending.run and each.reviewed]:
            action_batches.remove(transaction, batch)
        if review and not is_open:
            lifecycle.settle_if_idle(review, pull, ctx.clock(), transaction)
        why = "was edited meanwhile. Ask again" if is_open else "had ended. Ask again if you want a new one"
        outbox.reply(
            transaction, pending.address, f"The revision was not made, because the pull request {why}.", ctx.clock()
        )

    lease.save(f"Land {pending.run}", note)


def _built(mirror: Mirror, tip: str | None) -> dict[str, str]:
    """By run: the parent of its commit, for each that `tip` descends from."""
    log = mirror.git("log", "-z", "--format=%P%n%B", f"--grep=^{RUN_TRAILER}: ", tip, "--") if tip else ""
    commits = [(each.partition("\n")[0], each) for each in reversed(log.split("\0"))]
    return {run: parent for parent, text in commits for run in re.findall(rf"(?m)^{RUN_TRAILER}: (\S+)$", text)}


def _push(
    ctx: Context,
    transaction: LedgerTransaction,
    effects: Sequence[PendingCommit],
    branch: str,
    tip: str | None,
    undone: dict[str, bytes | None] | None = None,
) -> dict[str, str]:
    """Returns what `_built` would add."""
    mirror, now, parents = ctx.branches, ctx.clock(), {}
    main, commit, contents = mirror.fetch(ctx.default_ref), tip or "", transaction.read(each.path for each in effects)
    for pending in effects:
        trailer = f"\n\n{RUN_TRAILER}: {pending.run}\n"
        if pending.kind == "work":
            result = Result.model_validate_json(contents[pending.path])
            parents[pending.run] = parent = commit or main
            files = _with_highlights(mirror, parent, result) | {result.path: result.file().encode()}
            files |= {
                path: text.encode() if text else None
                for memory_item in result.memory_items
                for path, text in memory_item.files.items()
            }
            commit = mirror.commit(parent, files, f"Add the result of {result.task}{trailer}", now)
            ended = {path for path, content in files.items() if content is None}
            if (ended & mirror.files(main).modes.keys()) - mirror.files(parent).modes.keys():
                # A branch cannot delete a fact that is newer than itself.
                commit = mirror.commit(_caught_up(mirror, commit, main), dict.fromkeys(ended), "End a fact\n", now)
        else:
            proposal = Proposal.model_validate_json(contents[pending.path])
            parents[pending.run] = parent = commit or mirror.fetch(proposal.base)
            changes = (undone or {}) | {change.path: change.content for change in proposal.changes}
            executable = [change.path for change in proposal.changes if change.executable]
            commit = mirror.commit(parent, changes, proposal.title + trailer, now, executable)
    try:
        mirror.push(commit, branch, tip)
    except GitError as error:
        if not error.is_about_workflow:
            raise
        # GitHub refuses a workflow's push of a branch that is merely behind main on workflow files.
        mirror.push(_caught_up(mirror, commit, main), branch, tip)
    return parents


def _caught_up(mirror: Mirror, commit: str, main: str) -> str:
    tree = mirror.git("merge-tree", "--write-tree", commit, main)
    return mirror.git("commit-tree", tree, "-p", commit, "-p", main, "-m", "Catch up with the default branch")


def _with_highlights(mirror: Mirror, parent: str, result: Result) -> dict[str, bytes | None]:
    """Return the highlights files that a result changes: by its own lines, or by a forgetting."""
    struck = [pair for memory_item in result.memory_items for pair in memory_item.struck_highlights.items()]
    before = mirror.files(parent).read({*result.highlights, *(path for path, _ in struck)})
    for path, beginnings in struck:
        if path in before:
            before[path] = without_highlights(before[path].decode(errors="replace"), beginnings).encode()
    files: dict[str, bytes | None] = dict(before)
    for path, lines in result.lines().items():
        day = path.rsplit("/", 1)[1].removesuffix(".md")
        start = before[path].rstrip() if path in before else f"# Highlights, {day}\n".encode()
        files[path] = b"\n".join([start, *(line.encode() for line in lines), b""])
    return files
