"""`quietdesk import`."""

import sys
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

import click

from quietdesk.admin.importing import KINDS, ImportOutcome, import_folder
from quietdesk.admin.scaffold.manifest import starter
from quietdesk.base import schedule
from quietdesk.base.text import count
from quietdesk.cli import display, options
from quietdesk.services.forge import PullRequest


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
    outcome = import_folder(options.open_context(now), kind, folder, starter(), zone, again=again, dry_run=dry_run)
    if as_json:
        display.print_json(_as_json(outcome))
    elif dry_run and outcome.proposals:
        display.say("\n\n".join(f"# {proposal.title}\n\n{proposal.body}" for proposal in outcome.proposals))
    else:
        display.say("\n\n".join(_paragraphs(outcome)))
    if outcome.unopened:
        waiting = f"Not yet opened: {count(outcome.unopened, 'pull request')}. The next tick or import will do it."
        display.say("\n".join([*outcome.warnings, waiting]), error=True)
        sys.exit(1 if outcome.warnings else 0)


def _paragraphs(outcome: ImportOutcome) -> Iterator[str]:
    if outcome.skipped:
        yield _describe_skipped(outcome)
    if outcome.remarks:
        yield _describe_notes(outcome)
    if outcome.unchanged:
        totals = "; ".join(f"{number} {reason}" for reason, number in outcome.unchanged.items())
        yield f"Passed over: {totals}."
    if not outcome.proposals:
        yield "There is nothing new to propose."
    if outcome.pulls:
        yield "\n".join(["Waiting for you:", *map(_describe_pull_request, outcome.pulls)])
        yield "`quietdesk show ID` reads one, and `quietdesk accept ID` merges it, in any order."


def _describe_skipped(outcome: ImportOutcome) -> str:
    names_by_reason = defaultdict(list)
    for item in outcome.skipped:
        names_by_reason[item.why].append(item.what)
    lines = ["Did not come across:"]
    for reason, names in names_by_reason.items():
        lines += [f"  {', '.join(names)}", f"      {reason}"]
    return "\n".join(lines)


def _describe_notes(outcome: ImportOutcome) -> str:
    notes_by_file = defaultdict(list)
    for file, note in outcome.remarks:
        notes_by_file[file].append(note)
    lines = ["Came with a note:"]
    for file, notes in notes_by_file.items():
        lines.append(f"  {file}")
        lines += [f"      {note}" for note in notes]
    return "\n".join(lines)


def _describe_pull_request(pull: PullRequest) -> str:
    line = f"{pull.number:>4}  {pull.title}"
    if "://" in pull.url:  # A local pull request has no web address.
        line += f"  {pull.url}"
    return line


def _as_json(outcome: ImportOutcome) -> dict[str, object]:
    proposed = [
        {"title": proposal.title, "files": [change.path for change in proposal.changes]}
        for proposal in outcome.proposals
    ]
    return {
        "proposed": proposed,
        "reviews": [{"id": pull.number, "title": pull.title, "url": pull.url} for pull in outcome.pulls],
        "left": [{"what": item.what, "why": item.why} for item in outcome.skipped],
        "notes": [{"file": file, "note": note} for file, note in outcome.remarks],
        "unchanged": outcome.unchanged,
    }
