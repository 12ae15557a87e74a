"""Telling the owner what is wrong: once for each distinct failure, and once on recovery."""

from collections.abc import Iterable

from quietdesk.base import schedule
from quietdesk.base.markdown.escaping import inert
from quietdesk.base.text import abridged, one_line
from quietdesk.context import Context
from quietdesk.deliver.lease import DeliveryLease
from quietdesk.ledger import outbox
from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.ledger.state import State
from quietdesk.model.report import Report

_LISTED = 25


def unreported(state: State) -> bool:
    return state.troubles != state.reported


def report(ctx: Context, lease: DeliveryLease, report: Report) -> None:
    state = ctx.ledger.read().state
    troubles, reported = state.troubles, state.reported
    settings = ctx.committed()[1].settings
    zone, home = settings.timezone, settings.chat.home
    standing = _section(
        "The desk needs you. This closes by itself once all is well.",
        (f"{one_line(each.message, 900)} (since {schedule.local(each.since, zone)})" for each in troubles.values()),
    )
    new = [
        one_line(each.message, 900)
        for key, each in troubles.items()
        if key not in reported or reported[key].gist != each.gist
    ]
    over = [one_line(each.message, 120) for key, each in reported.items() if key not in troubles and not each.until]
    # One notification is enough, so the forge speaks only when chat cannot be relied on.
    in_chat = home and home.channel in ctx.channels and not any(key.startswith("channel:") for key in troubles)
    if not in_chat:
        ctx.forge.report(standing, _news("New:", new, over))
    elif state.report_open:
        ctx.forge.report("", "")
    report.warnings += new
    report.delivered += [f"No longer so: {each}" for each in over]

    def note(transaction: LedgerTransaction) -> None:
        transaction.state.reported, transaction.state.report_open = troubles, bool(troubles) and not in_chat
        if new or over:
            outbox.notify(transaction, home, _news("**The desk needs you**", new, over), ctx.clock())

    lease.save("Report troubles", note)


def _news(heading: str, new: list[str], over: list[str]) -> str:
    return "\n\n".join(filter(None, [_section(heading, new), _section("No longer so:", over)]))


def _section(heading: str, lines: Iterable[str]) -> str:
    items = [f"- {inert(line)}" for line in abridged(list(lines), _LISTED)]
    return "\n".join([heading, "", *items]) if items else ""
