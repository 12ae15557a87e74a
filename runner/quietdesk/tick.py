"""A whole tick in one process. The workflow runs the same stages, a job each."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import count

from quietdesk.deliver import deliver
from quietdesk.forge.local import LocalForge
from quietdesk.ledger.lease_files import LeaseFile
from quietdesk.model.report import Report
from quietdesk.model.task import Ticket
from quietdesk.office import Office
from quietdesk.overview import page
from quietdesk.plan import Lane, plan, recovery, requests, trial


def tick(
    office: Office,
    lane: Lane = "all",
    during: Callable[[Sequence[Ticket]], AbstractContextManager[object]] = nullcontext,
) -> Report:
    """`during` surrounds each spell of work."""
    report, began = Report(), office.clock()
    with recovery.claiming(office, report) as lease_file:
        for turn in count():
            tickets = [] if office.closing.is_set() else plan(office, report, lane=lane, lease_file=lease_file)
            # Not before: a tick that is offline must not pass for one that read the chat.
            if lane != "chat" and not turn:
                LocalForge(office.checkout).woke(began)
            deliver(office, report)
            if not tickets:
                break
            _work_and_publish(office, report, tickets, lease_file, during(tickets))
    page.refresh(office, report)
    return report


def run(office: Office, name: str) -> Report:
    """Run one job now, as it stands in the working tree, whether or not it is switched on."""
    report, desk = Report(), office.on_disk()
    # `report` tells of this job alone, so runs that are taken back go into another.
    with recovery.claiming(office, Report()) as lease_file:
        if tickets := trial(office, report, desk, requests.job(office, name, desk), lease_file):
            _work_and_publish(office, report, tickets, lease_file, nullcontext())
    deliver(office, report)
    page.refresh(office, report)
    return report


def _work_and_publish(
    office: Office,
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
            work(office, tickets, bundles.__setitem__, lease_file)
    except KeyboardInterrupt:
        unfinished = {ticket.run: lease_file.spent(ticket.run) for ticket in tickets if ticket.run not in bundles}
        recovery.take_back(office, report, unfinished)
        raise
    finally:
        publish(office, report, tickets, bundles)
        if office.stop.is_set():
            recovery.retry_at_once(office, [run for run in report.runs if run.id in bundles])
