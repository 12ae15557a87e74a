"""The status page: the README of the ledger's branch, which is rewritten only by a tick that changed something."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from quietdesk.base import schedule
from quietdesk.base.errors import DeskError
from quietdesk.base.markdown.escaping import literal
from quietdesk.base.text import abridged, fenced, one_line
from quietdesk.context import Context
from quietdesk.desk.load import Desk
from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.map import build_map, descriptions
from quietdesk.model.report import Report
from quietdesk.status import costs, summary, tables
from quietdesk.status.tables import StatusTable

PATH = "README.md"
_DAYS = 14
_BAR = 16
_ROWS = 40


def refresh(ctx: Context, report: Report) -> None:
    if not ctx.ledger.written:
        return
    desk, now = ctx.committed()[1], ctx.clock()
    heading = f"# The desk on {schedule.local(now, desk.settings.timezone)}"

    def write(transaction: LedgerTransaction) -> None:
        text = _text(desk, transaction, now, hosted=bool(ctx.github)).encode()
        if transaction.read([PATH]).get(PATH, b"").partition(b"\n\n")[2] != text:
            transaction.writes[PATH] = heading.encode() + b"\n\n" + text

    try:
        ctx.ledger.update("Rewrite the status page", write)
    except DeskError as error:
        report.warnings.append(f"The status page was not rewritten. {error}")


def _text(desk: Desk, transaction: LedgerTransaction, now: datetime, *, hosted: bool) -> str:
    found, zone = summary.from_ledger(desk, transaction.state, now), desk.settings.timezone
    found["team"] = [each for each in found["team"] if each["mode"] != "off"]
    parts = [] if found["troubles"] or found["questions"] else ["Nothing is wrong, and no question is open."]
    if hosted:
        parts.append("[Pull requests that wait for you](../../pulls)")
    for sheet in tables.of_status(found):
        parts += [f"## {sheet.title}", _table(sheet)]
    parts += [f"## The model's cost, for {_DAYS} days", fenced(_chart(transaction, now, zone))]
    if (chart := build_map(desk).at_work()).graph.edges:
        # The phone app may not draw Mermaid, so the map is also given in words.
        lines = [
            descriptions.describe(chart.graph, each)
            for each in chart.graph.nodes.values()
            if chart.graph.touching(each)
        ]
        words = "\n".join(f"- {literal(one_line(line, 400))}" for line in abridged(lines, _ROWS))
        parts += ["## The map", words, fenced(chart.mermaid(), "mermaid")]
    return "\n\n".join([*parts, "The runner writes this page and this branch. Do not edit or merge them.\n"])


def _table(sheet: StatusTable) -> str:
    rows = [[literal(one_line(cell, 500)) for cell in row] for row in sheet.rows]
    if not sheet.columns:
        return "\n".join(f"- {line}" for line in abridged([": ".join(row) for row in rows], _ROWS))
    table = "\n".join(f"| {' | '.join(row)} |" for row in [sheet.columns, ["-"] * len(sheet.columns), *rows[:_ROWS]])
    return table + (f"\n\nAnd {len(rows) - _ROWS} more." if len(rows) > _ROWS else "")


def _chart(transaction: LedgerTransaction, now: datetime, zone: ZoneInfo) -> str:
    days = [now.astimezone(zone).date() - timedelta(back) for back in reversed(range(_DAYS))]
    rows = costs.by_day(costs.spending(transaction, now - timedelta(_DAYS)), zone)
    spent = {day: sum(row["cost"] for row in rows if row["name"] == day.isoformat()) for day in days}
    most = max(spent.values()) or 1
    lines = (f"{day:%a %d} {tables.dollars(cost):>7} {'█' * round(_BAR * cost / most)}" for day, cost in spent.items())
    return "\n".join(map(str.rstrip, lines))
