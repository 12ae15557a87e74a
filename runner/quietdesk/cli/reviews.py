"""Commands on pull requests, on either forge."""

import re
import sys
from datetime import datetime

import click

from quietdesk.cli import actions, options, reporting
from quietdesk.deliver import deliver, rebuilding
from quietdesk.deliver.reviews import catch_up
from quietdesk.forge.base import PullRequest
from quietdesk.git import BRANCH_PREFIX
from quietdesk.model.errors import DeskError
from quietdesk.model.report import Report
from quietdesk.model.text import printable
from quietdesk.office import Office

_BRANCH = re.compile(rf"{BRANCH_PREFIX}(?P<role>[^/]+)/(?P<kind>work|decision)-.+")
_number = click.argument("number", metavar="ID", type=click.IntRange(1))


@click.command()
@options.as_json
def reviews(as_json: bool) -> None:
    """List the pull requests that wait for you."""
    rows = [
        {"id": pull.number, **named.groupdict(), "branch": pull.branch, "title": pull.title, "url": pull.url}
        for pull in reporting.office().forge.waiting()
        if (named := _BRANCH.fullmatch(pull.branch))
    ]
    if as_json:
        options.print_json(rows)
    else:
        actions.say("\n".join(f"{row['id']:>4}  {row['title']}" for row in rows) or "Nothing waits for you.")


@click.command()
@_number
def show(number: int) -> None:
    """Read a pull request."""
    display(reporting.office().forge.get(number))


@click.command()
@_number
@options.at_time
def accept(number: int, now: datetime | None) -> None:
    """Merge a pull request, which approves any actions in it."""
    office = reporting.office(now)
    pull = _open(office, number)
    review = office.ledger.page().state.review(pull.branch)
    if review and rebuilding.is_outdated(office, review):
        raise DeskError(
            f"Pull request {number} would bring back commits that were taken off the default branch.",
            "The next tick rebuilds it without them. Accept it then.",
        )
    office.forge.merge(number, pull.head)
    report = Report(delivered=[f"Merged {number}: {pull.title}"])
    # On GitHub the merge starts the workflow, which holds the tools' keys.
    if not office.github and "/decision-" in pull.branch:
        catch_up(office, report)
        deliver(office, report)
    reporting.tell(office, report)


@click.command()
@_number
def reject(number: int) -> None:
    """Close a pull request without merging it."""
    office = reporting.office()
    pull = _open(office, number)
    office.forge.close(number)
    actions.say(f"Closed {number}: {pull.title}")


def display(pull: PullRequest) -> None:
    ended = "" if pull.state == "open" else f", {pull.state}"
    text = f"# {pull.title}\n\nPull request {pull.number}{ended}, on the branch `{pull.branch}`\n\n{pull.body}"
    if sys.stdout.isatty():
        from rich.console import Console
        from rich.markdown import Markdown

        Console().print(Markdown(printable(text), hyperlinks=False), width=100)
    else:
        actions.say(text)


def _open(office: Office, number: int) -> PullRequest:
    pull = office.forge.get(number)
    if not _BRANCH.fullmatch(pull.branch):
        raise DeskError(f"Pull request {number} is not one of the desk's.", "`quietdesk reviews` lists them.")
    if pull.state != "open":
        raise DeskError(f"Pull request {number} is already {pull.state}.")
    return pull
