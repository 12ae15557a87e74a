"""The desk's files and its ledger."""

from collections.abc import Iterator
from datetime import datetime

from quietdesk.admin.doctor.finding import Finding
from quietdesk.base.text import abridged, count, one_line
from quietdesk.context import Context
from quietdesk.desk.load import Desk
from quietdesk.ledger.state import State

_CLEARS = "Once the cause is gone, a tick or the job's next run clears this."


def files(ctx: Context, desk: Desk, commit: str) -> Iterator[Finding]:
    """`commit` is the one that ticks read, if that could be learnt."""
    errors = desk.errors
    for each in errors:
        yield Finding("files", "error", str(each), "Correct it and commit. `quietdesk check` tries an edit first.")
    if not errors:
        yield Finding("files", "ok", f"{count(len(desk.jobs), 'job')}, and no file with a mistake.")
    if edited := ctx.checkout.uncommitted("assistant", "jobs", "coworkers", ".github"):
        message = f"Ticks do not see what is not committed: {', '.join(abridged(edited, 5))}."
        yield Finding("files", "warning", message, "Commit that." + (" Then push." if ctx.github else ""))
    ours = ctx.checkout.tip(ctx.checkout.default_branch())
    if ctx.github and commit and ours != commit:
        ctx.branches.fetch(commit)
        if ours not in ctx.branches.git("rev-list", commit).split():
            yield Finding("files", "warning", "This folder has commits that GitHub lacks.", "Pull, and push.")


def ledger(state: State, now: datetime) -> Iterator[Finding]:
    found = [
        Finding("ledger", "warning", f"The desk reported: {one_line(trouble.message, 900)}", _CLEARS)
        for trouble in state.troubles.values()
        if (trouble.until or now) >= now
    ]
    if lost := [claim.task.label for claim in state.claims.values() if claim.expires <= now]:
        fix = "The next tick tries again. Run `quietdesk tick`, or wait for one."
        found.append(Finding("ledger", "warning", f"Started and never finished: {', '.join(lost)}.", fix))
    if state.chat.paused:
        found.append(Finding("ledger", "warning", "The desk is paused, so no job runs.", "Send it /resume."))
    yield from found or [Finding("ledger", "ok", "It is this desk's, and holds no trouble.")]
