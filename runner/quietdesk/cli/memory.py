"""Commands on what the desk knows."""

from dataclasses import asdict
from datetime import datetime

import click

from quietdesk import plan, schedule
from quietdesk.cli import actions, display, options, reporting
from quietdesk.deliver import reviews
from quietdesk.desk.load import Desk
from quietdesk.memory import forgetting, waiting
from quietdesk.memory import search as searching
from quietdesk.memory.facts import SOURCES, Fact
from quietdesk.memory.shelf import Shelf
from quietdesk.model.errors import DeskError
from quietdesk.model.limits import PROMPT
from quietdesk.model.report import Report
from quietdesk.model.task import Task
from quietdesk.model.text import one_line
from quietdesk.office import Office
from quietdesk.plan import requests

_words = click.argument("words", nargs=-1, required=True)
_HEADINGS = {
    "believed": "Believed",
    "going stale": "Up for review within a week",
    "stale": "Past their review dates, and marked in prompts as unconfirmed",
    "ended": "Forgotten, replaced or no longer true; the file can be deleted",
}


@click.command()
@click.argument("name", shell_complete=options.job_names)
@click.option("--message", default="", help="Show the prompt for this message to the role NAME.")
@options.at_time
@options.as_json
def prompt(name: str, message: str, now: datetime | None, as_json: bool) -> None:
    """Print what a run of a job would be told, from the working tree, with the size of each part."""
    from quietdesk.work import preview

    office = _office(now)
    desk = office.on_disk()
    if message:
        task = requests.note(office, message, name)
    else:
        job = desk.job(name)
        task = Task(kind="trial", role=job.role, name=job.name, due=office.clock())
    parts = preview(office, desk, plan.rehearse(office, desk, task))
    rows = [asdict(each) | {"size": len(each.text), "budget": PROMPT[each.name]} for each in parts]
    if as_json:
        options.print_json({"parts": rows})
        return
    actions.say("\n\n".join(each.text for each in parts))
    sizes = [
        f"{each['name']:15}{each['size']:7,} of {each['budget']:7,}{'  stable' if each['stable'] else ''}"
        for each in rows
    ]
    actions.say("\n".join(["", *sizes, f"{'characters':15}{sum(len(each.text) for each in parts):7,}"]), error=True)


@click.command()
@options.at_time
@options.as_json
def memory(now: datetime | None, as_json: bool) -> None:
    """List what is believed, why, and what is up for review."""
    office = _office(now)
    shelf = _shelf(office, office.committed()[1])
    states = {each.path: "stale" if each.is_stale(shelf.today) else "going stale" for each in shelf.due}
    states = {each.path: states.get(each.path, "believed") for each in shelf.facts}
    rows = [(states.get(each.path, "ended"), each) for each in shelf.filed]
    if as_json:
        facts = [asdict(each) | {"name": each.name, "state": state} | _dates(each) for state, each in rows]
        options.print_json({"facts": facts, "notes": list(shelf.notes), "forgotten": len(shelf.gone)})
        return
    sections = [
        "\n".join([f"{heading}:", *lines])
        for state, heading in _HEADINGS.items()
        if (lines := [_entry(each) for its, each in rows if its == state])
    ]
    if shelf.notes:
        sections.append(f"Also in every prompt: {', '.join(shelf.notes)}")
    actions.say("\n\n".join(sections) or "Nothing is believed yet. Runs propose facts in Work pull requests.")


@click.command()
@_words
@click.option("--limit", default=10, type=click.IntRange(1, 1000), show_default=True)
@options.as_json
def search(words: tuple[str, ...], limit: int, as_json: bool) -> None:
    """Find runs, results and conversations that have all of these words."""
    office = _office()
    with display.progress("Searching"):
        hits = searching.search(office.ledger.page(), office.cache, " ".join(words), most=limit)
    if as_json:
        options.print_json([asdict(hit) | {"at": schedule.iso(hit.at), "reviewed": False} for hit in hits])
        return
    zone = office.settings.timezone
    lines = [
        f"{hit.at.astimezone(zone):%Y-%m-%d %H:%M}  {hit.task}, from {hit.speaker} (unreviewed)  {hit.run}\n"
        f"  {one_line(hit.text, 800)}"
        for hit in hits
    ]
    actions.say("\n\n".join(lines) or "Nothing has all of those words.")


@click.command()
@_words
@click.option("--undo", is_flag=True, help="Let something that was forgotten or turned down be known again.")
@options.at_time
def forget(words: tuple[str, ...], undo: bool, now: datetime | None) -> None:
    """Take a fact, or something that was said, out of prompts and search. Give its name or its words."""
    office = _office(now)
    what, desk = requests.words(office, " ".join(words)), office.committed()[1]
    office.refuse_public(desk)
    if undo:
        if not (lifted := office.ledger.update("Undo a forgetting", lambda page: forgetting.undo(page, what))):
            raise DeskError("Nothing with those words was forgotten or turned down.")
        actions.say("\n".join(f"It can be known again: {one_line(each)}" for each in lifted))
        return
    fact = forgetting.meant(_shelf(office, desk), office.ledger.page(), what)
    entry = forgetting.entry_for(fact, what, what, office.clock())
    account = office.ledger.update("Forget", lambda page: forgetting.forget(page, desk, entry))
    lines = [f"Forgotten: {one_line(entry.text, 500)}"]
    if fact is None:
        lines.append("No fact has those words. Sentences that do are out of prompts and search.")
    # Git takes a renewal that is waiting for a renaming, which would conflict with the deletion.
    going = [path for path, text in waiting.files(office.ledger.page()).items() if text is None]
    if fact and fact.path not in going and (path := office.checkout.root / fact.path).is_file():
        path.unlink()
        lines.append(f"Deleted {fact.path}. Commit that when you like.")
    actions.say("\n".join([*lines, *account.lines]))


def _office(now: datetime | None = None) -> Office:
    """Return the desk's connections, once the ledger has the owner's verdict on any forgetting."""
    office = reporting.office(now)
    if forgetting.awaits_verdict(office.ledger.page()):
        reviews.catch_up(office, Report())
    return office


def _shelf(office: Office, desk: Desk) -> Shelf:
    return Shelf(desk, None, office.ledger.page(), office.clock())


def _dates(fact: Fact) -> dict[str, str | None]:
    return {key: str(day) if day else None for key, day in (("learned", fact.learned), ("review", fact.review))}


def _entry(fact: Fact) -> str:
    grounds = ", ".join(str(each) for each in (SOURCES[fact.source], fact.learned) if each)
    quote = f': "{one_line(fact.quote, 200)}"' if fact.quote else ""
    review = f"review on {fact.review}" if fact.review else "no review"
    return f"- {one_line(fact.text, 500)}\n    {grounds}{quote}\n    {fact.name}, {review}"
