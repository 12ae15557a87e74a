"""Commands on the ledger."""

from datetime import datetime, timedelta
from itertools import islice
from statistics import median
from typing import Any

import click

from quietdesk.base import schedule
from quietdesk.base.text import count, one_line
from quietdesk.cli import display, options, reporting
from quietdesk.model.task import job_key
from quietdesk.status import costs as costing
from quietdesk.status import runs, tables
from quietdesk.status import summary as statuses
from quietdesk.status.tables import StatusTable, dollars


@click.command()
@options.at_time
@options.as_json
def status(now: datetime | None, as_json: bool) -> None:
    """Show what needs you, each role and job, the budgets, and the real gaps between ticks."""
    with display.progress("Reading the desk"):
        found = statuses.status(reporting.office(now))
    if as_json:
        display.print_json(found)
        return
    last, zone = found["last_tick"], schedule.zone(found["timezone"])
    lines = [f"Last scheduled tick: {schedule.local(datetime.fromisoformat(last), zone) if last else 'none yet'}"]
    if gaps := found["gap_seconds"]:
        usual, longest = (schedule.spoken(timedelta(seconds=each)) for each in (median(gaps), max(gaps)))
        lines.append(f"Over the last {count(len(gaps) + 1, 'tick')}, gaps were usually {usual} and at most {longest}.")
    display.print_tables([*tables.of_status(found), StatusTable("Ticks", (), [[each] for each in lines])])


@click.command()
@click.argument("name", default="", shell_complete=options.job_names)
@click.option("--limit", default=20, type=click.IntRange(1, 100_000), show_default=True)
@options.as_json
def log(name: str, limit: int, as_json: bool) -> None:
    """List the latest runs: all of them, or a job's or a role's."""
    ctx = reporting.office()
    with display.progress("Reading the ledger"):
        found = list(islice(runs.latest(ctx.ledger.read(), name.lower()), limit))
    if as_json:
        display.print_json(list(map(runs.brief, found)))
    elif found:
        zone = ctx.settings.timezone
        rows = [
            (
                run.id[-8:],
                schedule.local(run.at, zone),
                run.task.label,
                run.outcome,
                dollars(run.usage.cost),
                one_line(run.reason or run.answer, 50),
            )
            for run in found
        ]
        display.print_tables(
            [StatusTable("Runs, the newest first", ("Run", "When", "Task", "Outcome", "Cost", "Said"), rows)]
        )
    else:
        display.say(f"No job or role named {name} has run." if name else "Nothing has run yet.")


@click.command()
@click.argument("run", shell_complete=options.job_names)
@options.as_json
def why(run: str, as_json: bool) -> None:
    """Tell what woke a run, and what it read, asked for and was denied. Give its id, or a job for its latest."""
    ctx = reporting.office()
    with display.progress("Reading the ledger"):
        found = runs.why(ctx.ledger.read(), run)
    if as_json:
        display.print_json(found)
        return
    when = schedule.local(datetime.fromisoformat(found["at"]), ctx.settings.timezone)
    used = f"{found['input_tokens'] + found['output_tokens']:,} tokens, {dollars(found['cost'])}, {found['seconds']} s"
    facts = [
        ("Run", found["id"]),
        ("Woken by", found["woke"]),
        ("Outcome", f"{found['outcome']} {found['reason']}".strip()),
    ]
    titles = {
        "news": "Its news",
        "read": "It read and ran",
        "asked": "It asked for",
        "denied": "It was denied",
        "remarks": "Also",
    }
    display.print_tables(
        [
            StatusTable(f"{job_key(found['role'], found['task'])}, {when}", (), [*facts, ("Used", used)]),
            *(StatusTable(title, (), [[each] for each in found[key]]) for key, title in titles.items()),
            StatusTable(
                "What became of its actions",
                (),
                [(each["status"], f"{each['action']} {each['remark']}") for each in found["actions"]],
            ),
            StatusTable("It said", (), [[line] for line in found["answer"].splitlines()]),
        ]
    )


@click.command()
@click.option("--days", type=click.IntRange(1, 3660), help="Instead of this month.")
@options.at_time
@options.as_json
def costs(days: int | None, now: datetime | None, as_json: bool) -> None:
    """Show the model's cost by role, job and day, and project this month's bill for Actions."""
    with display.progress("Reading the ledger"):
        found = costing.costs(reporting.office(now), days)
    if as_json:
        display.print_json(found)
        return
    shown = [StatusTable("The model", (), [[f"{dollars(found['total'])} since {found['since']}, at list prices."]])]
    shown += [
        StatusTable(f"By {key}", (key.title(), "Runs", "Tokens", "Cost"), list(map(_cost, found[f"by_{key}"])))
        for key in ("role", "job", "day")
    ]
    if bill := found["actions"]:
        rows = [(each["job"], f"{each['minutes']:,}", dollars(each["cost"])) for each in bill["jobs"]]
        total = ("total", "", f"{dollars(bill['projected'])} of the ${bill['included']} that the Free plan includes")
        shown.append(
            StatusTable(f"Actions: an estimate for all of {bill['month']}", ("Job", "Minutes", "Cost"), [*rows, total])
        )
    display.print_tables(shown)


@click.command()
def adopt() -> None:
    """Keep the ledger after renaming or moving the repository."""
    display.say(f"The ledger, which named {reporting.office().ledger.adopt()}, now belongs to this desk.")


def _cost(row: dict[str, Any]) -> tuple[str, ...]:
    return row["name"], f"{row['runs']:,}", f"{row['input_tokens'] + row['output_tokens']:,}", dollars(row["cost"])
