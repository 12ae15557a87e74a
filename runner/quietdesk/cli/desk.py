"""Commands that only read the working tree."""

import sys
from dataclasses import asdict
from datetime import datetime
from itertools import islice

import click

from quietdesk.admin import check as checking
from quietdesk.base import schedule
from quietdesk.base.text import count, fenced, one_line
from quietdesk.cli import display, github_actions, options, reporting


@click.command()
@options.as_json
def check(as_json: bool) -> None:
    """Find mistakes in the desk's files, and show which rules are enforced and how the map was read."""
    ctx = reporting.office()
    findings = checking.check(ctx)
    jobs = findings.desk.jobs.values()
    scheduled = [job for job in jobs if job.next_slot(ctx.clock())]
    lines = [f"{each.file}:{each.line}: {each.severity}: {each.message}" for each in findings.problems]
    total = f"{count(len(jobs), 'job')} can run, {len(scheduled)} on a schedule."
    if as_json:
        display.print_json({key: list(map(asdict, getattr(findings, key))) for key in ("problems", "rules", "map")})
    else:
        rules = [
            f"{each.file}:{each.line}: {one_line(each.text, 100)}\n"
            f"    {'Enforced' if each.enforced else 'Advice'}: {each.reading}"
            for each in findings.rules
        ]
        rules += [
            f"{each.file}:{each.line}: {one_line(each.text, 100)}\n"
            f"    {'Map' if each.mapped else 'Not on the map'}: {one_line(each.reading, 1000)}"
            for each in findings.map
        ]
        if rules:
            rules.append("")
        display.say("\n".join([*rules, *lines, total if lines else f"All is well. {total}"]))
    for each in findings.problems:
        github_actions.annotate(each.severity, each.message, each.file, each.line)
    if lines:
        github_actions.summarise(["## What `check` found", fenced("\n".join(lines))])
    sys.exit(findings.failed)


@click.command("next")
@click.argument("job", shell_complete=options.job_names)
@click.option("--after", type=options.TIME, help="Count from this time instead of now.")
@click.option("--count", "number", type=click.IntRange(1, 10_000), default=5, help="How many times to list.")
@options.as_json
def next_times(job: str, after: datetime | None, number: int, as_json: bool) -> None:
    """List the next times at which a job is due."""
    ctx = reporting.office()
    desk = ctx.on_disk()
    chosen, zone = desk.job(job), desk.settings.timezone
    now = options.clock(after)()
    times = list(islice(chosen.times(now), number))
    if as_json:
        display.print_json(list(map(schedule.iso, times)))
    elif times:
        display.say("\n".join(f"{schedule.iso(time)}  {schedule.local(time, zone)} {zone.key}" for time in times))
    if not chosen.triggers:
        display.say(f"{chosen.name} has no schedule.", error=True)
    elif not chosen.schedules:
        detail = "these are the times it would run" if times else "its one time has passed"
        display.say(f"{chosen.name} is switched off; {detail}.", error=True)
    elif not times:
        for warning in chosen.passed(now):
            display.say(f"{chosen.name}: {warning.message}", error=True)
    elif not chosen.repeating and len(times) < number:
        display.say(f"{chosen.name} does not run again after that.", error=True)
