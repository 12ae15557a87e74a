"""The steps that a desk still needs, in order. Planning changes nothing."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass

from quietdesk.admin import needs
from quietdesk.admin.setup import edits, moving
from quietdesk.admin.setup.keys import SetupSecrets
from quietdesk.admin.setup.step import OwnerDialog, SetupPlan, SetupStep
from quietdesk.admin.setup.target_repository import TargetRepository
from quietdesk.base.errors import DeskError
from quietdesk.base.git.mirror import Mirror, Remote
from quietdesk.base.text import abridged
from quietdesk.context import Context
from quietdesk.desk import settings, workflow_schedule, workflow_secrets
from quietdesk.desk.load import Desk
from quietdesk.services.github.settings_pages import PULL_REQUEST_SWITCH

FIRST_JOB = "daily-focus"
_OURS = (settings.PATH, workflow_secrets.PATH)


@dataclass(frozen=True)
class Choices:
    job: str = ""
    schedule: bool | None = None
    """None switches it on, unless the owner has paused it."""
    telegram: bool = True
    replace_secrets: bool = False


def plan(ctx: Context, site: TargetRepository, owner: OwnerDialog, choices: Choices) -> SetupPlan:
    desk, found = _desk(ctx, site), SetupPlan()
    usual = FIRST_JOB if FIRST_JOB in desk.jobs else ""
    job = desk.runnable(choices.job).key if choices.job else usual
    variables = site.admin.variables() if site.exists else {}
    _repository(found, ctx, site)
    keys = SetupSecrets(ctx, site, owner, variables, choices.replace_secrets)
    keys.gather(found, desk)
    pairing = edits.pair(ctx, desk, keys, owner, asking=not site.heads) if choices.telegram else None
    # Before the push, because that starts a tick.
    stores = keys.add(found)
    commits = [step for step in (pairing, edits.pass_secrets(ctx, desk)) if step]
    found.steps += commits
    moving.add(found, ctx, site, commits=bool(commits))
    _schedule(found, ctx, site, desk, variables, choices.schedule)
    _first_run(found, site, job, stores)
    _advise(found, ctx, desk, committing=bool(commits))
    return found


def _desk(ctx: Context, site: TargetRepository) -> Desk:
    """As GitHub will have it."""
    if not site.tip() or ctx.checkout.current_branch() != site.branch:
        raise DeskError(f"The desk is not on {site.branch}, or has no commit.", f"Run `git switch {site.branch}`.")
    if site.behind:
        desk = ctx.read(site.mirror.files(site.heads[site.branch]))
    else:
        mirror = ctx.enter_context(closing(Mirror(Remote(str(ctx.checkout.git_dir)))))
        desk = ctx.read(mirror.files(mirror.fetch(site.tip())))
    if errors := desk.errors:
        raise DeskError(str(errors[0]), "Correct that and commit it; `quietdesk check` lists every mistake.")
    if not needs.workflow_text(desk):
        raise DeskError(
            f"This desk has no {workflow_secrets.PATH}.", "Copy it from a new desk (`quietdesk init`), and commit."
        )
    return desk


def _repository(found: SetupPlan, ctx: Context, site: TargetRepository) -> None:
    admin = site.admin
    if site.exists:
        admin.require_actions()
        found.done.append(f"{site.name} is private, and is {'this desk' if site.heads else 'empty'}.")
    else:
        found.steps.append(SetupStep(f"Create the private repository {site.name}", site.create))
    if site.behind:
        found.steps.append(moving.catch_up(ctx, site))

    def allow() -> None:
        admin.require_actions()
        admin.allow_pull_requests()

    if site.exists and admin.allows_pull_requests():
        found.done.append("Workflows may open pull requests.")
    else:
        found.steps.append(
            SetupStep("Let workflows open pull requests", allow, (f'This ticks "{PULL_REQUEST_SWITCH}".',))
        )


def _schedule(
    found: SetupPlan,
    ctx: Context,
    site: TargetRepository,
    desk: Desk,
    variables: Mapping[str, str],
    wanted: bool | None,
) -> None:
    value = variables.get(workflow_schedule.SWITCH)
    if workflow_schedule.is_on(value or "") and wanted is not False:
        found.done.append("The schedule is on.")
    elif value is not None and not workflow_schedule.is_on(value) and not wanted:
        found.done.append("The schedule is off, as you left it. --schedule switches it on.")
    elif wanted is False:
        found.steps.append(
            SetupStep("Set the schedule to off", lambda: site.admin.set_variable(workflow_schedule.SWITCH, "off"))
        )
    else:
        found.steps.append(
            SetupStep(
                "Switch the schedule on",
                lambda: site.admin.set_variable(workflow_schedule.SWITCH, "on"),
                (workflow_schedule.cost(needs.workflow_text(desk), ctx.clock()), workflow_schedule.TERMS),
                optional=True,
                presumed=False,
            )
        )


def _first_run(found: SetupPlan, site: TargetRepository, job: str, stores: bool) -> None:
    if site.heads and site.admin.workflow_is_disabled():
        raise DeskError(
            "The workflow is disabled.", f"Choose Enable workflow at {site.admin.repository.pages.workflow}"
        )
    earlier = site.admin.runs(event="workflow_dispatch") if site.heads else []
    if not all(run.failed for run in earlier):
        found.done.append(f"It has had a first run: {earlier[0].url}")
        if not stores:
            return
        job = ""  # What that run asked for may still be waiting for a key, and must not be asked for twice.

    def do() -> str:
        return f"Follow it at {site.admin.dispatch(site.branch, job)}"

    if job:
        detail = "This calls the model once. The result comes as a pull request in a few minutes."
        found.steps.append(SetupStep(f"Start a first run, of {job}", do, (detail,), optional=True))
    else:
        found.steps.append(SetupStep("Start a tick, which runs whatever is due", do, optional=True))


def _advise(found: SetupPlan, ctx: Context, desk: Desk, *, committing: bool) -> None:
    if left := [path for path in ctx.checkout.uncommitted() if not (committing and path in _OURS)]:
        found.notes.append(f"Only commits go to GitHub. Not committed: {', '.join(abridged(left, 5))}.")
    if desk.settings.isolation == "host":
        found.notes.append(
            f'isolation = "host" in {settings.PATH} holds on GitHub too, and is weaker than the sandbox. '
            'Unless this machine needs it, set it to "sandbox".'
        )
    if not any(job.schedules or job.watches for job in desk.jobs.values()):
        found.notes.append("No job is switched on yet. Set `enabled: true` in a file under jobs/, commit and push.")
