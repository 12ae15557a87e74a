"""Commands on what the desk knows."""

from dataclasses import asdict
from datetime import datetime

import click

from quietdesk.base import schedule
from quietdesk.base.errors import DeskError
from quietdesk.base.text import one_line
from quietdesk.cli import display, options, reporting
from quietdesk.context import Context
from quietdesk.deliver.pull_requests import lifecycle
from quietdesk.desk.load import Desk
from quietdesk.memory import forgetting, proposed_facts
from quietdesk.memory import search as searching
from quietdesk.memory.facts import SOURCES, Fact
from quietdesk.memory.role_memory import RoleMemory
from quietdesk.model.report import Report
from quietdesk.model.task import Task
from quietdesk.model.timeouts import PROMPT
from quietdesk.plan import requested_tasks, trials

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

    ctx = _office(now)
    desk = ctx.on_disk()
    if message:
        task = requested_tasks.note(ctx, message, name)
    else:
        job = desk.job(name)
        task = Task(kind="trial", role=job.role, name=job.name, due=ctx.clock())
    parts = preview(ctx, desk, trials.with_news(ctx, desk, task))
    rows = [asdict(each) | {"size": len(each.text), "budget": PROMPT[each.name]} for each in parts]
    if as_json:
        display.print_json({"parts": rows})
        return
    display.say("\n\n".join(each.text for each in parts))
    sizes = [
        f"{each['name']:15}{each['size']:7,} of {each['budget']:7,}{'  stable' if each['stable'] else ''}"
        for each in rows
    ]
    display.say("\n".join(["", *sizes, f"{'characters':15}{sum(len(each.text) for each in parts):7,}"]), error=True)


@click.command()
@options.at_time
@options.as_json
def memory(now: datetime | None, as_json: bool) -> None:
    """List what is believed, why, and what is up for review."""
    ctx = _office(now)
    role_memory = _shelf(ctx, ctx.committed()[1])
    states = {each.path: "stale" if each.is_stale(role_memory.today) else "going stale" for each in role_memory.due}
    states = {each.path: states.get(each.path, "believed") for each in role_memory.facts}
    rows = [(states.get(each.path, "ended"), each) for each in role_memory.filed]
    if as_json:
        facts = [asdict(each) | {"name": each.name, "state": state} | _dates(each) for state, each in rows]
        display.print_json({"facts": facts, "notes": list(role_memory.notes), "forgotten": len(role_memory.gone)})
        return
    sections = [
        "\n".join([f"{heading}:", *lines])
        for state, heading in _HEADINGS.items()
        if (lines := [_entry(each) for its, each in rows if its == state])
    ]
    if role_memory.notes:
        sections.append(f"Also in every prompt: {', '.join(role_memory.notes)}")
    display.say("\n\n".join(sections) or "Nothing is believed yet. Runs propose facts in Work pull requests.")


@click.command()
@_words
@click.option("--limit", default=10, type=click.IntRange(1, 1000), show_default=True)
@options.as_json
def search(words: tuple[str, ...], limit: int, as_json: bool) -> None:
    """Find runs, results and conversations that have all of these words."""
    ctx = _office()
    with display.progress("Searching"):
        hits = searching.search(ctx.ledger.read(), ctx.cache, " ".join(words), most=limit)
    if as_json:
        display.print_json([asdict(hit) | {"at": schedule.iso(hit.at), "reviewed": False} for hit in hits])
        return
    zone = ctx.settings.timezone
    lines = [
        f"{hit.at.astimezone(zone):%Y-%m-%d %H:%M}  {hit.task}, from {hit.speaker} (unreviewed)  {hit.run}\n"
        f"  {one_line(hit.text, 800)}"
        for hit in hits
    ]
    display.say("\n\n".join(lines) or "Nothing has all of those words.")


@click.command()
@_words
@click.option("--undo", is_flag=True, help="Let something that was forgotten or turned down be known again.")
@options.at_time
def forget(words: tuple[str, ...], undo: bool, now: datetime | None) -> None:
    """Take a fact, or something that was said, out of prompts and search. Give its name or its words."""
    ctx = _office(now)
    what, desk = requested_tasks.words(ctx, " ".join(words)), ctx.committed()[1]
    ctx.refuse_public(desk)
    if undo:
        if not (
            lifted := ctx.ledger.update("Undo a forgetting", lambda transaction: forgetting.undo(transaction, what))
        ):
            raise DeskError("Nothing with those words was forgotten or turned down.")
        display.say("\n".join(f"It can be known again: {one_line(each)}" for each in lifted))
        return
    fact = forgetting.meant(_shelf(ctx, desk), ctx.ledger.read(), what)
    entry = forgetting.entry_for(fact, what, what, ctx.clock())
    account = ctx.ledger.update("Forget", lambda transaction: forgetting.forget(transaction, desk, entry))
    lines = [f"Forgotten: {one_line(entry.text, 500)}"]
    if fact is None:
        lines.append("No fact has those words. Sentences that do are out of prompts and search.")
    # Git takes a renewal that is waiting for a renaming, which would conflict with the deletion.
    going = [path for path, text in proposed_facts.files(ctx.ledger.read()).items() if text is None]
    if fact and fact.path not in going and (path := ctx.checkout.root / fact.path).is_file():
        path.unlink()
        lines.append(f"Deleted {fact.path}. Commit that when you like.")
    display.say("\n".join([*lines, *account.lines]))


def _office(now: datetime | None = None) -> Context:
    """Return the desk's connections, once the ledger has the owner's verdict on any forgetting."""
    ctx = reporting.office(now)
    if forgetting.awaits_verdict(ctx.ledger.read()):
        lifecycle.catch_up(ctx, Report())
    return ctx


def _shelf(ctx: Context, desk: Desk) -> RoleMemory:
    return RoleMemory(desk, None, ctx.ledger.read(), ctx.clock())


def _dates(fact: Fact) -> dict[str, str | None]:
    return {key: str(day) if day else None for key, day in (("learned", fact.learned), ("review", fact.review))}


def _entry(fact: Fact) -> str:
    grounds = ", ".join(str(each) for each in (SOURCES[fact.source], fact.learned) if each)
    quote = f': "{one_line(fact.quote, 200)}"' if fact.quote else ""
    review = f"review on {fact.review}" if fact.review else "no review"
    return f"- {one_line(fact.text, 500)}\n    {grounds}{quote}\n    {fact.name}, {review}"
