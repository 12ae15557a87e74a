"""`quietdesk setup`."""

import sys

import click

from quietdesk.admin.needs import CHAT_TOKENS
from quietdesk.admin.setup.planning import SetupOptions, plan_setup
from quietdesk.admin.setup.step import SetupPlan, SetupStep
from quietdesk.admin.setup.target_repository import TargetRepository
from quietdesk.base.errors import DeskError
from quietdesk.cli import github_actions, options
from quietdesk.cli.display import Screen
from quietdesk.cli.pair import pair_owner
from quietdesk.context import Context

_RUN_AGAIN = "Run `quietdesk setup` again to go on from here."


class _TerminalDialog:
    """Setup's OwnerDialog. Unless `asks`, every question counts as skipped."""

    def __init__(self, ctx: Context, screen: Screen, asks: bool) -> None:
        self._ctx = ctx
        self._screen = screen
        self._asks = asks

    def ask_secret(self, question: str) -> str:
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
    ctx = options.open_context()
    screen = Screen(ctx.secrets)
    asks = not yes and screen.is_terminal and bool(sys.stdin) and sys.stdin.isatty()
    dialog = _TerminalDialog(ctx, screen, asks)
    try:
        with screen.busy("Looking at the desk, and at GitHub"):
            target = TargetRepository(ctx, repo.strip())
            plan = plan_setup(ctx, target, dialog, SetupOptions(job, schedule, telegram, replace_secrets))
        _carry_out(plan, screen, asks=asks, acts=yes or asks)
    except DeskError as error:  # A secret that was typed, or came from `gh`, is known only here.
        raise DeskError(ctx.secrets.redact(str(error))) from None
    closing = "`quietdesk doctor` checks it." if plan.steps else "There was nothing to do."
    screen.line()
    screen.line(f"The desk is at {target.admin.repository.pages.home}", style="bold")
    for note in [closing, *plan.notes]:
        screen.line(note, "  - ")


def _carry_out(plan: SetupPlan, screen: Screen, *, asks: bool, acts: bool) -> None:
    """Show each step of the plan. With `acts`, also perform it; with `asks`, only if the owner agrees."""
    done_mark = "✓ " if screen.is_terminal else "In place: "
    for line in plan.done:
        screen.line(line, done_mark, prefix_style="green")
    for number, step in enumerate(plan.steps, 1):
        counter = f"{number}/{len(plan.steps)}  "
        indent = " " * len(counter)
        screen.line()
        screen.line(step.title, counter, "bold", "cyan")
        for detail in step.details:
            screen.line(detail, indent)
        if not acts:
            continue
        if not asks or click.confirm(f"{indent}Go ahead?", default=step.default_answer):
            result = _perform(step, screen)
            screen.line(f"Done. {result or ''}", indent, "green")
        elif not step.optional:
            raise DeskError("Stopped, since the rest needs that step.", _RUN_AGAIN)
    if plan.steps and not acts:
        raise DeskError("\nNothing was done, since there is no terminal to ask on.", "To do all of it, add --yes.")


def _perform(step: SetupStep, screen: Screen) -> str | None:
    try:
        if step.prints_progress:
            return step.perform()
        with screen.busy("Working"):
            return step.perform()
    except DeskError as error:
        raise DeskError(str(error), f"\n{_RUN_AGAIN}") from None
