"""Doctor's checks of the desk's files and its ledger."""

from collections.abc import Iterator
from datetime import datetime

from quietdesk.admin.doctor.finding import Finding
from quietdesk.base.text import abridged, count, one_line
from quietdesk.context import Context
from quietdesk.desk.load import Desk
from quietdesk.ledger.state import State


def check_files(ctx: Context, desk: Desk, commit: str) -> Iterator[Finding]:
    """Report mistakes in the files, and edits that ticks cannot see. `commit` is what ticks read; empty if unknown."""
    for error in desk.errors:
        yield Finding("files", "error", str(error), "Correct it and commit. `quietdesk check` tries an edit first.")
    if not desk.errors:
        yield Finding("files", "ok", f"{count(len(desk.jobs), 'job')}, and no file with a mistake.")
    if edited := ctx.checkout.uncommitted("assistant", "jobs", "coworkers", ".github"):
        message = f"Ticks do not see what is not committed: {', '.join(abridged(edited, 5))}."
        fix = "Commit that. Then push." if ctx.github else "Commit that."
        yield Finding("files", "warning", message, fix)
    local_commit = ctx.checkout.tip(ctx.checkout.default_branch())
    if ctx.github and commit and local_commit != commit:
        ctx.branches.fetch(commit)
        if local_commit not in ctx.branches.git("rev-list", commit).split():
            yield Finding("files", "warning", "This folder has commits that GitHub lacks.", "Pull, and push.")


def check_ledger(state: State, now: datetime) -> list[Finding]:
    """Report current troubles, runs that never finished, and a pause."""
    warnings = []
    for trouble in state.troubles.values():
        if trouble.until is None or trouble.until >= now:
            fix = "Once the cause is gone, a tick or the job's next run clears this."
            warnings.append(Finding("ledger", "warning", f"The desk reported: {one_line(trouble.message, 900)}", fix))
    unfinished = [claim.task.label for claim in state.claims.values() if claim.expires <= now]
    if unfinished:
        fix = "The next tick tries again. Run `quietdesk tick`, or wait for one."
        warnings.append(Finding("ledger", "warning", f"Started and never finished: {', '.join(unfinished)}.", fix))
    if state.chat.paused:
        warnings.append(Finding("ledger", "warning", "The desk is paused, so no job runs.", "Send it /resume."))
    return warnings or [Finding("ledger", "ok", "It is this desk's, and holds no trouble.")]
