"""Deleting the branches of Work and Decision pull requests that have ended."""

import re

from quietdesk.base.errors import DeskError
from quietdesk.base.git import BRANCH_PREFIX
from quietdesk.context import Context
from quietdesk.model.report import Report

_OWN_BRANCH = re.compile(rf"{re.escape(BRANCH_PREFIX)}[^/]+/(work|decision)-[^/]+")
_MOST_AT_ONCE = 20


def delete(ctx: Context, report: Report) -> None:
    """Delete each branch that holds just what its ended pull request did, which GitHub can restore from there.

    The local forge deletes a branch as it ends the pull request.
    """
    if not ctx.github:
        return
    try:
        if ended := _ended(ctx):
            ctx.branches.delete_branches(ended)
    except DeskError as error:
        report.warnings.append(f"Could not delete the branches of pull requests that have ended. {error}")


def _ended(ctx: Context) -> dict[str, str]:
    """Return the tip of each branch that can go. One whose verdict is not yet recorded may still be read."""
    state = ctx.ledger.read().state
    ended = {}
    for branch, tip in ctx.branches.remote_branches(BRANCH_PREFIX).items():
        if state.review(branch) or not _OWN_BRANCH.fullmatch(branch):
            continue
        pull = ctx.forge.find(branch)
        if pull and pull.state != "open" and pull.head == tip:
            ended[branch] = tip
        if len(ended) == _MOST_AT_ONCE:
            break
    return ended
