"""`quietdesk import`."""

import sys
from collections import defaultdict
from datetime import datetime
from pathlib import Path

import click

from quietdesk.admin.importing import KINDS, ImportOutcome, bring
from quietdesk.admin.scaffold.manifest import starter
from quietdesk.base import schedule
from quietdesk.base.text import count
from quietdesk.cli import display, options, reporting


@click.command("import")
@click.argument("kind", type=click.Choice(list(KINDS), case_sensitive=False))
@click.argument("folder", metavar="DIR", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--timezone", metavar="ZONE", help="The zone of the machine that it ran on, for schedules that name none."
)
@click.option("--again", is_flag=True, help="Also propose what was turned down or expired before.")
@click.option("--dry-run", is_flag=True, help="Print the pull requests, and open none.")
@options.at_time
@options.as_json
def import_from(
    kind: str, folder: Path, timezone: str | None, again: bool, dry_run: bool, now: datetime | None, as_json: bool
) -> None:
    """Bring another assistant's jobs, skills and memory.

    They arrive as pull requests. DIR is only read, and no secret is copied.
    """
    zone = schedule.zone(timezone) if timezone else None
    outcome = bring(reporting.office(now), kind, folder, starter(), zone, again=again, dry_run=dry_run)
    if as_json:
        display.print_json(_json(outcome))
    elif dry_run and outcome.proposals:
        display.say("\n\n".join(f"# {each.title}\n\n{each.body}" for each in outcome.proposals))
    else:
        display.say("\n\n".join(filter(None, _paragraphs(outcome))))
    if outcome.unopened:
        waiting = f"Not yet opened: {count(outcome.unopened, 'pull request')}. The next tick or import will do it."
        display.say("\n".join([*outcome.warnings, waiting]), error=True)
        sys.exit(1 if outcome.warnings else 0)


def _paragraphs(outcome: ImportOutcome) -> list[str]:
    left, notes = defaultdict(list), defaultdict(list)
    for each in outcome.left:
        left[each.why].append(each.what)
    for file, note in outcome.remarks:
        notes[file].append(note)
    unchanged = "; ".join(f"{number} {why}" for why, number in outcome.unchanged.items())
    pulls = [
        f"{each.number:>4}  {each.title}" + (f"  {each.url}" if "://" in each.url else "") for each in outcome.pulls
    ]
    return [
        _listed("Did not come across:", [[", ".join(names), why] for why, names in left.items()]),
        _listed("Came with a note:", [[file, *each] for file, each in notes.items()]),
        f"Passed over: {unchanged}." if unchanged else "",
        "There is nothing new to propose." if not outcome.proposals else "",
        "\n".join(["Waiting for you:", *pulls]) if pulls else "",
        "`quietdesk show ID` reads one, and `quietdesk accept ID` merges it, in any order." if pulls else "",
    ]


def _listed(heading: str, entries: list[list[str]]) -> str:
    return "\n  ".join([heading, *map("\n      ".join, entries)]) if entries else ""


def _json(outcome: ImportOutcome) -> dict[str, object]:
    return {
        "proposed": [{"title": each.title, "files": [it.path for it in each.changes]} for each in outcome.proposals],
        "reviews": [{"id": each.number, "title": each.title, "url": each.url} for each in outcome.pulls],
        "left": [{"what": each.what, "why": each.why} for each in outcome.left],
        "notes": [{"file": file, "note": note} for file, note in outcome.remarks],
        "unchanged": outcome.unchanged,
    }
