"""Checks all that a run depends on. It calls no model, takes no message, and writes nothing to the desk."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from quietdesk.admin import needs
from quietdesk.admin.doctor import chat, desk_files, machine, systems, ticks
from quietdesk.admin.doctor.finding import Finding, failed
from quietdesk.base.errors import DeskError
from quietdesk.base.git import succeeds
from quietdesk.context import Context
from quietdesk.desk.load import Desk
from quietdesk.ledger.branch import BRANCH
from quietdesk.ledger.state import State

if TYPE_CHECKING:
    from quietdesk.admin.doctor.hosting import Hosting


def examine(ctx: Context) -> Iterator[Finding]:
    """Each finding as soon as it is known, and once."""
    seen = set()
    for each in _examine(ctx):
        if each not in seen:
            seen.add(each)
            yield replace(each, message=ctx.secrets.redact(each.message), fix=ctx.secrets.redact(each.fix))


def _examine(ctx: Context) -> Iterator[Finding]:
    hosting: Hosting | None = None
    try:
        if ctx.github:
            from quietdesk.admin.doctor import hosting as github  # PyGithub is slow to import.

            hosting = github.Hosting(ctx)
        commit, desk = ctx.committed()
    except DeskError as error:
        commit, desk = "", ctx.on_disk()
        yield failed("repository", error)
    yield from _guarded("files", lambda: desk_files.files(ctx, desk, commit))
    yield from _machine(ctx, desk)
    state = None
    try:
        state = _state(ctx) if commit else None
    except DeskError as error:
        yield failed("ledger", error)
    yield from systems.tools(ctx, desk, state)
    yield from chat.channels(ctx, desk)
    if hosting:
        yield from hosting.examine(desk, state)
    if state:
        yield from desk_files.ledger(state, ctx.clock())
    if commit:
        yield from _guarded("schedule", lambda: ticks.gaps(ctx, desk, hosting.schedule if hosting else None))


def _machine(ctx: Context, desk: Desk) -> Iterator[Finding]:
    """A desk on GitHub does not depend on this machine, unless the owner also runs it here."""
    yield from machine.isolation(desk)
    held = needs.held(ctx.env)
    if ctx.github and not any(model.runs_with(held) for model in needs.models(desk)):
        yield Finding("key", "note", "This shell has no key, so the CLI and the sandbox here were not tried.")
        return
    for part in (machine.clis, machine.keys, machine.sandbox):
        for each in part(desk, ctx.env):
            local = bool(ctx.github) and each.status == "error"
            yield replace(each, status="warning", message=f"On this machine: {each.message}") if local else each


def _state(ctx: Context) -> State:
    if ctx.github or succeeds(ctx.checkout.root, "show-ref", "--verify", f"refs/heads/{BRANCH}"):
        return ctx.ledger.refresh()
    return State(repository="")  # Opening a local ledger would give the desk its name.


def _guarded(check: str, part: Callable[[], Iterable[Finding]]) -> Iterator[Finding]:
    try:
        yield from part()
    except DeskError as error:
        yield failed(check, error)
