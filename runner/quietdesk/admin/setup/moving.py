"""Taking the desk's commits to GitHub, and with them the ledger and the pull requests that it had while local."""

from contextlib import closing
from functools import partial

from quietdesk.admin.setup.step import SetupPlan, SetupStep
from quietdesk.admin.setup.target_repository import SCOPE_FIX, TargetRepository
from quietdesk.base.errors import DeskError
from quietdesk.base.git import GitError, git
from quietdesk.base.git.mirror import Mirror, Remote
from quietdesk.base.text import count
from quietdesk.context import Context
from quietdesk.deliver.pull_requests.lifecycle import settle
from quietdesk.ledger.branch import BRANCH, Ledger, LedgerTransaction
from quietdesk.services.local_forge import LocalForge

SET_ASIDE = "refs/quietdesk/ledger-before-github"
_LEDGER = f"refs/heads/{BRANCH}"
_PARCELS = "refs/quietdesk/parcels/*"


def catch_up(ctx: Context, site: TargetRepository) -> SetupStep:
    def do() -> None:
        _track(ctx, site, site.heads[site.branch])
        git(ctx.checkout.root, "merge", "--quiet", "--ff-only", site.heads[site.branch])

    return SetupStep(f"Bring this folder up to date with {site.name}", do)


def add(plan: SetupPlan, ctx: Context, site: TargetRepository, *, commits: bool) -> None:
    """`commits` is whether an earlier step will make any."""
    local = _local_ledger(ctx, site)
    moves = local is not None and BRANCH not in site.heads
    details = []
    if local and moves:
        _prepare(ctx, site, local)  # A rehearsal, so that a desk that cannot move stops before the first step.
        waiting = len(local.state.reviews)
        opened = f", and {count(waiting, 'open pull request')}, which the first tick opens there" if waiting else ""
        details.append(f"The ledger goes too, with what the desk has done so far{opened}.")
    if moves or commits or (site.tip() != site.heads.get(site.branch) and not site.behind):
        plan.steps.append(SetupStep(f"Push {site.branch}", partial(_push, ctx, site, moves), tuple(details)))
    else:
        plan.done.append(f"{site.branch} is pushed.")
    if local and not moves and not _was_moved(site):
        plan.notes.append(
            f"{site.name} already had a ledger, which is the one that counts. What this folder did by itself is kept "
            f"as {SET_ASIDE}, and its local pull requests stay as branches here."
        )
    connect = partial(_connect, ctx, site)
    if not site.origin:
        detail = "From then on its commands use the ledger and the pull requests there, and need GITHUB_TOKEN."
        plan.steps.append(SetupStep(f"Make {site.name} this folder's origin", connect, (detail,)))
    elif local:
        plan.steps.append(SetupStep(f"Set this folder's own ledger aside, as {SET_ASIDE}", connect))


def _local_ledger(ctx: Context, site: TargetRepository) -> LedgerTransaction | None:
    if not site.tip(BRANCH):
        return None
    mirror = ctx.enter_context(closing(Mirror(Remote(str(ctx.checkout.git_dir)))))
    ledger = Ledger(mirror, LocalForge(ctx.checkout).name(), ctx.clock)
    if ledger.refresh(adopting=True).repository == site.name.lower():
        return None  # The owner has merely checked out GitHub's.
    ledger.refresh()
    return ledger.read()


def _was_moved(site: TargetRepository) -> bool:
    site.load(_LEDGER)
    return not site.mirror.git("rev-list", "-1", _LEDGER, "--not", site.mirror.fetch(_LEDGER))


def _prepare(ctx: Context, site: TargetRepository, transaction: LedgerTransaction) -> None:
    """A local pull request's number would name a different one on GitHub, so none may stay in the ledger."""
    state, forge, now = transaction.state, LocalForge(ctx.checkout), ctx.clock()
    for review in list(state.reviews):
        if (pull := forge.find(review.branch)) and pull.state != "open":
            settle(transaction, review.branch, pull, now)
    running = any(claim.expires > now for claim in state.claims.values())
    if (
        running
        or state.pending_commits
        or state.chat.pending_commands
        or any(each.stage != "waiting" for each in state.action_batches)
    ):
        first = "Run `git remote remove origin`. " if site.origin else ""
        fix = f"{first}Stop `quietdesk serve` if it is on, let any run end, and run `quietdesk tick` once."
        raise DeskError("The desk is in the middle of some work, so its ledger cannot move yet.", fix)
    state.repository, state.report_open, state.reported = site.name.lower(), True, {}
    for review in state.reviews:
        review.number, review.described, review.announced, review.vouched = None, False, "", ""
    state.chat.shown = []
    for about in (*state.chat.sent.values(), *(outgoing.about for outgoing in state.chat.outgoing)):
        about.pull, about.head = None, ""


def _push(ctx: Context, site: TargetRepository, moves: bool) -> None:
    refs = [f"refs/heads/{site.branch}"]
    site.load(*refs)
    if moves:
        refs += [_LEDGER, _PARCELS, *_stage_ledger(ctx, site)]
    try:
        # All or nothing: the push starts a tick, which must not find the desk without its ledger and begin another.
        site.mirror.git("push", "--quiet", "--atomic", "--no-verify", "origin", *(f"{ref}:{ref}" for ref in refs))
    except GitError as error:
        if error.is_about_workflow:
            fix = f"{SCOPE_FIX} A fine-grained token needs to write Workflows."
            raise DeskError("GitHub does not let this token push a workflow.", fix) from None
        raise DeskError(f"The push failed. {error.message}") from None
    site.heads[site.branch] = site.mirror.git("rev-parse", refs[0])
    if site.origin:
        _track(ctx, site, site.heads[site.branch])


def _stage_ledger(ctx: Context, site: TargetRepository) -> list[str]:
    """In the mirror, so that the desk goes on working locally if the push fails. Returns its pull requests' refs."""
    site.load(_LEDGER, _PARCELS)
    with closing(Mirror(Remote(site.mirror.git("rev-parse", "--absolute-git-dir")))) as staged:
        ledger = Ledger(staged, site.name.lower(), ctx.clock)
        ledger.refresh(adopting=True)
        ledger.update("Move to GitHub", partial(_prepare, ctx, site))
        refs = [f"refs/heads/{review.branch}" for review in ledger.read().state.reviews if site.tip(review.branch)]
    if refs:
        site.load(*refs)
    return refs


def _connect(ctx: Context, site: TargetRepository) -> None:
    root = ctx.checkout.root
    if not site.origin:
        git(root, "remote", "add", "origin", site.admin.repository.clone_url)
        git(root, "update-ref", f"refs/remotes/origin/{site.branch}", site.heads[site.branch])
        git(root, "branch", "--quiet", f"--set-upstream-to=origin/{site.branch}", site.branch)
    # Left as a branch, it would be moved a second time if GitHub's were ever deleted to start afresh.
    if ledger := site.tip(BRANCH):
        git(root, "update-ref", SET_ASIDE, ledger)
        git(root, "update-ref", "-d", _LEDGER, ledger)


def _track(ctx: Context, site: TargetRepository, commit: str) -> None:
    ref = f"refs/remotes/origin/{site.branch}"
    site.mirror.git("push", "--quiet", "--no-verify", str(ctx.checkout.git_dir), f"+{commit}:{ref}")
