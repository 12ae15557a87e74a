"""A whole tick in one process. The workflow runs the same stages, a job each."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import count

from quietdesk.context import Context
from quietdesk.deliver.deliveries import deliver
from quietdesk.ledger.lease_files import LeaseFile
from quietdesk.model.report import Report
from quietdesk.model.task import Ticket
from quietdesk.plan import Lane, plan, recovery, requested_tasks, trial
from quietdesk.services.local_forge import LocalForge
from quietdesk.status import page


def tick(
    ctx: Context,
    lane: Lane = "all",
    during: Callable[[Sequence[Ticket]], AbstractContextManager[object]] = nullcontext,
) -> Report:
    """`during` surrounds each spell of work."""
    report, began = Report(), ctx.clock()
    with recovery.claiming(ctx, report) as lease_file:
        for turn in count():
            tickets = [] if ctx.closing.is_set() else plan(ctx, report, lane=lane, lease_file=lease_file)
            # Not before: a tick that is offline must not pass for one that read the chat.
            if lane != "chat" and not turn:
                LocalForge(ctx.checkout).woke(began)
            deliver(ctx, report)
            if not tickets:
                break
            _work_and_publish(ctx, report, tickets, lease_file, during(tickets))
    page.refresh(ctx, report)
    return report


def run(ctx: Context, name: str) -> Report:
    """Run one job now, as it stands in the working tree, whether or not it is switched on."""
    report, desk = Report(), ctx.on_disk()
    # `report` tells of this job alone, so runs that are taken back go into another.
    with recovery.claiming(ctx, Report()) as lease_file:
        if tickets := trial(ctx, report, desk, requested_tasks.job(ctx, name, desk), lease_file):
            _work_and_publish(ctx, report, tickets, lease_file, nullcontext())
    deliver(ctx, report)
    page.refresh(ctx, report)
    return report


def _work_and_publish(
    ctx: Context,
    report: Report,
    tickets: Sequence[Ticket],
    lease_file: LeaseFile,
    during: AbstractContextManager[object],
) -> None:
    # An idle tick never gets here, and so never pays for these imports.
    from quietdesk.publish import publish
    from quietdesk.work import work

    bundles: dict[str, bytes] = {}
    try:
        with during:
            work(ctx, tickets, bundles.__setitem__, lease_file)
    except KeyboardInterrupt:
        unfinished = {ticket.run: lease_file.spent(ticket.run) for ticket in tickets if ticket.run not in bundles}
        recovery.take_back(ctx, report, unfinished)
        raise
    finally:
        publish(ctx, report, tickets, bundles)
        if ctx.stop.is_set():
            recovery.retry_at_once(ctx, [run for run in report.runs if run.id in bundles])
