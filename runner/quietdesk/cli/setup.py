"""`quietdesk setup`."""

import sys

import click

from quietdesk.admin.needs import CHAT_TOKENS
from quietdesk.admin.setup.planning import Choices, plan
from quietdesk.admin.setup.step import SetupPlan, SetupStep
from quietdesk.admin.setup.target_repository import TargetRepository
from quietdesk.base.errors import DeskError
from quietdesk.cli import github_actions, reporting
from quietdesk.cli.display import Screen
from quietdesk.cli.pair import pair_owner
from quietdesk.context import Context

_AGAIN = "Run `quietdesk setup` again to go on from here."


class _Owner:
    def __init__(self, ctx: Context, screen: Screen, asks: bool) -> None:
        self._ctx, self._screen, self._asks = ctx, screen, asks

    def secret(self, question: str) -> str:
        if not self._asks:
            return ""
        with self._screen.paused():
            return str(click.prompt(f"{question} (not shown; Enter skips)", "", hide_input=True, show_default=False))

    def pair(self, token: str) -> None:
        pair_owner(self._ctx.checkout.root, {**self._ctx.env, CHAT_TOKENS["telegram"]: token})


@click.command()
@click.option("--repo", default="", metavar="[OWNER/]NAME", help="The repository. By default, this folder's name.")
@click.option("--yes", "-y", is_flag=True, help="Do every step without asking.")
@click.option("--schedule/--no-schedule", default=None, help="Switch the schedule on even if paused, or set it to off.")
@click.option("--telegram/--no-telegram", default=True, help="Whether to pair a bot.")
@click.option("--job", default="", metavar="NAME", help="The job of the first run, in place of daily-focus.")
@click.option("--replace-secrets", is_flag=True, help="Store this shell's secrets over those that GitHub has.")
def setup(repo: str, yes: bool, schedule: bool | None, telegram: bool, job: str, replace_secrets: bool) -> None:
    """Put this desk on GitHub, and start its first run.

    It shows each step and asks before doing it. With no terminal and no --yes it only shows them. It is safe to
    repeat, and does only what is missing. The token is GITHUB_TOKEN or that of `gh`; keys come from the environment.
    """
    if github_actions.running():
        raise DeskError("A workflow's token cannot set a desk up.", "Run this on your own machine.")
    ctx = reporting.office()
    screen = Screen(ctx.secrets)
    asks = not yes and screen.is_terminal and bool(sys.stdin) and sys.stdin.isatty()
    try:
        with screen.busy("Looking at the desk, and at GitHub"):
            site = TargetRepository(ctx, repo.strip())
            found = plan(ctx, site, _Owner(ctx, screen, asks), Choices(job, schedule, telegram, replace_secrets))
        _follow(found, screen, asks=asks, acts=yes or asks)
    except DeskError as error:  # A secret that was typed, or came from `gh`, is known only here.
        raise DeskError(ctx.secrets.redact(str(error))) from None
    closing = "`quietdesk doctor` checks it." if found.steps else "There was nothing to do."
    screen.line()
    screen.line(f"The desk is at {site.admin.repository.pages.home}", style="bold")
    for note in [closing, *found.notes]:
        screen.line(note, "  - ")


def _follow(found: SetupPlan, screen: Screen, *, asks: bool, acts: bool) -> None:
    for line in found.done:
        screen.line(line, "✓ " if screen.is_terminal else "In place: ", prefix_style="green")
    for number, step in enumerate(found.steps, 1):
        lead = f"{number}/{len(found.steps)}  "
        screen.line()
        screen.line(step.title, lead, "bold", "cyan")
        for detail in step.details:
            screen.line(detail, " " * len(lead))
        if not acts:
            continue
        if not asks or click.confirm(f"{' ' * len(lead)}Go ahead?", default=step.presumed):
            _do(step, screen, " " * len(lead))
        elif not step.optional:
            raise DeskError("Stopped, since the rest needs that step.", _AGAIN)
    if found.steps and not acts:
        raise DeskError("\nNothing was done, since there is no terminal to ask on.", "To do all of it, add --yes.")


def _do(step: SetupStep, screen: Screen, lead: str) -> None:
    try:
        if step.talks:
            said = step.do()
        else:
            with screen.busy("Working"):
                said = step.do()
    except DeskError as error:
        raise DeskError(str(error), f"\n{_AGAIN}") from None
    screen.line(f"Done. {said or ''}", lead, "green")
