"""`status`, `log`, `why` and `costs`: the commands that read the ledger."""

from datetime import datetime, timedelta
from itertools import islice
from statistics import median
from typing import Any
from zoneinfo import ZoneInfo

import click

from quietdesk.base import schedule
from quietdesk.base.text import count, one_line
from quietdesk.cli import display, options
from quietdesk.model.run import Run
from quietdesk.model.task import job_key
from quietdesk.status import costs as costing
from quietdesk.status import runs, summary, tables
from quietdesk.status.tables import StatusTable, dollars

_LOG_COLUMNS = ("Run", "When", "Task", "Outcome", "Cost", "Said")
_WHY_TITLES = {
    "news": "Its news",
    "read": "It read and ran",
    "asked": "It asked for",
    "denied": "It was denied",
    "remarks": "Also",
}


@click.command()
@options.at_time
@options.as_json
def status(now: datetime | None, as_json: bool) -> None:
    """Show what needs you, each role and job, the budgets, and the real gaps between ticks."""
    with display.progress("Reading the desk"):
        data = summary.status(options.open_context(now))
    if as_json:
        display.print_json(data)
    else:
        display.print_tables([*tables.status_tables(data), _ticks_table(data)])


def _ticks_table(status: dict[str, Any]) -> StatusTable:
    last_tick = "none yet"
    if status["last_tick"]:
        last_tick = schedule.format_local(
            datetime.fromisoformat(status["last_tick"]), schedule.zone(status["timezone"])
        )
    lines = [f"Last scheduled tick: {last_tick}"]
    if gaps := status["gap_seconds"]:
        usual = schedule.format_duration(timedelta(seconds=median(gaps)))
        longest = schedule.format_duration(timedelta(seconds=max(gaps)))
        lines.append(f"Over the last {count(len(gaps) + 1, 'tick')}, gaps were usually {usual} and at most {longest}.")
    return _list_table("Ticks", lines)


@click.command()
@click.argument("name", default="", shell_complete=options.job_names)
@click.option("--limit", default=20, type=click.IntRange(1, 100_000), show_default=True)
@options.as_json
def log(name: str, limit: int, as_json: bool) -> None:
    """List the latest runs: all of them, or a job's or a role's."""
    ctx = options.open_context()
    with display.progress("Reading the ledger"):
        latest = list(islice(runs.latest(ctx.ledger.read(), name.lower()), limit))
    if as_json:
        display.print_json(list(map(runs.log_row, latest)))
    elif latest:
        rows = [_log_row(run, ctx.settings.timezone) for run in latest]
        display.print_tables([StatusTable("Runs, the newest first", _LOG_COLUMNS, rows)])
    elif name:
        display.say(f"No job or role named {name} has run.")
    else:
        display.say("Nothing has run yet.")


def _log_row(run: Run, zone: ZoneInfo) -> tuple[str, ...]:
    return (
        run.id[-8:],
        schedule.format_local(run.at, zone),
        run.task.label,
        run.outcome,
        dollars(run.usage.cost),
        one_line(run.reason or run.answer, 50),
    )


@click.command()
@click.argument("run", shell_complete=options.job_names)
@options.as_json
def why(run: str, as_json: bool) -> None:
    """Tell what woke a run, and what it read, asked for and was denied. Give its id, or a job for its latest."""
    ctx = options.open_context()
    with display.progress("Reading the ledger"):
        details = runs.why(ctx.ledger.read(), run)
    if as_json:
        display.print_json(details)
    else:
        display.print_tables(_why_tables(details, ctx.settings.timezone))


def _why_tables(run: dict[str, Any], zone: ZoneInfo) -> list[StatusTable]:
    when = schedule.format_local(datetime.fromisoformat(run["at"]), zone)
    tokens = run["input_tokens"] + run["output_tokens"]
    overview = [
        ("Run", run["id"]),
        ("Woken by", run["woke"]),
        ("Outcome", f"{run['outcome']} {run['reason']}".strip()),
        ("Used", f"{tokens:,} tokens, {dollars(run['cost'])}, {run['seconds']} s"),
    ]
    actions = [(action["status"], f"{action['action']} {action['remark']}") for action in run["actions"]]
    return [
        StatusTable(f"{job_key(run['role'], run['task'])}, {when}", (), overview),
        *(_list_table(title, run[key]) for key, title in _WHY_TITLES.items()),
        StatusTable("What became of its actions", (), actions),
        _list_table("It said", run["answer"].splitlines()),
    ]


@click.command()
@click.option("--days", type=click.IntRange(1, 3660), help="Instead of this month.")
@options.at_time
@options.as_json
def costs(days: int | None, now: datetime | None, as_json: bool) -> None:
    """Show the model's cost by role, job and day, and project this month's bill for Actions."""
    with display.progress("Reading the ledger"):
        data = costing.costs(options.open_context(now), days)
    if as_json:
        display.print_json(data)
        return
    shown = [_list_table("The model", [f"{dollars(data['total'])} since {data['since']}, at list prices."])]
    for grouping in ("role", "job", "day"):
        rows = [_cost_row(group) for group in data[f"by_{grouping}"]]
        shown.append(StatusTable(f"By {grouping}", (grouping.title(), "Runs", "Tokens", "Cost"), rows))
    if data["actions"]:
        shown.append(_actions_table(data["actions"]))
    display.print_tables(shown)


def _cost_row(group: dict[str, Any]) -> tuple[str, ...]:
    tokens = group["input_tokens"] + group["output_tokens"]
    return group["name"], f"{group['runs']:,}", f"{tokens:,}", dollars(group["cost"])


def _actions_table(bill: dict[str, Any]) -> StatusTable:
    rows = [(job["job"], f"{job['minutes']:,}", dollars(job["cost"])) for job in bill["jobs"]]
    rows.append(("total", "", f"{dollars(bill['projected'])} of the ${bill['included']} that the Free plan includes"))
    return StatusTable(f"Actions: an estimate for all of {bill['month']}", ("Job", "Minutes", "Cost"), rows)


def _list_table(title: str, lines: list[str]) -> StatusTable:
    """Return a table of one column, with no heading."""
    return StatusTable(title, (), [[line] for line in lines])
