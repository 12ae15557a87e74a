"""The steps that a desk still needs, in order. Planning changes nothing."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from quietdesk.admin import needs, readiness
from quietdesk.admin.readiness import ScheduleSwitch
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
_EDITED_BY_SETUP = (settings.PATH, workflow_secrets.PATH)


@dataclass(frozen=True)
class SetupOptions:
    job: str = ""
    schedule: bool | None = None
    """None switches it on, unless the owner has paused it."""
    telegram: bool = True
    replace_secrets: bool = False


def plan_setup(ctx: Context, target: TargetRepository, owner: OwnerDialog, options: SetupOptions) -> SetupPlan:
    plan = SetupPlan()
    desk = _desk_as_pushed(ctx, target)
    job = _first_job(desk, options.job)
    variables = target.admin.variables() if target.exists else {}
    _plan_repository(plan, ctx, target)

    secrets = SetupSecrets(ctx, target, owner, variables, options.replace_secrets)
    secrets.gather(plan, desk)
    pairing = None
    if options.telegram:
        pairing = edits.pairing_step(ctx, desk, secrets, owner, is_first_setup=not target.heads)
    secrets.add_steps(plan)  # Before the push, because that starts a tick.

    commits = [step for step in (pairing, edits.pass_secrets_step(ctx, desk)) if step]
    plan.steps += commits
    moving.add_steps(plan, ctx, target, after_commits=bool(commits))
    _plan_schedule(plan, ctx, target, desk, variables, options.schedule)
    _plan_first_run(plan, target, job, stores_secrets=secrets.has_any_to_store)
    _add_notes(plan, ctx, desk, commits=bool(commits))
    return plan


def _desk_as_pushed(ctx: Context, target: TargetRepository) -> Desk:
    """Return the desk as GitHub will have it. Raises DeskError if it could not run there."""
    if not target.local_tip() or ctx.checkout.current_branch() != target.branch:
        raise DeskError(f"The desk is not on {target.branch}, or has no commit.", f"Run `git switch {target.branch}`.")
    if target.is_ahead:
        desk = ctx.load_desk(target.mirror.files(target.heads[target.branch]))
    else:
        mirror = ctx.enter_context(closing(Mirror(Remote(str(ctx.checkout.git_dir)))))
        desk = ctx.load_desk(mirror.files(mirror.fetch(target.local_tip())))
    if desk.errors:
        raise DeskError(str(desk.errors[0]), "Correct that and commit it; `quietdesk check` lists every mistake.")
    if not readiness.has_workflow(desk):
        fix = "Copy it from a new desk (`quietdesk init`), and commit."
        raise DeskError(f"This desk has no {workflow_secrets.PATH}.", fix)
    return desk


def _first_job(desk: Desk, chosen: str) -> str:
    """Return the key of the first run's job; empty if the owner chose none and the desk lacks the usual one."""
    if chosen:
        return desk.runnable_job(chosen).key
    if FIRST_JOB in desk.jobs:
        return FIRST_JOB
    return ""


def _plan_repository(plan: SetupPlan, ctx: Context, target: TargetRepository) -> None:
    admin = target.admin
    if target.exists:
        admin.require_actions()
        plan.done.append(f"{target.name} is private, and is {'this desk' if target.heads else 'empty'}.")
    else:
        plan.steps.append(SetupStep(f"Create the private repository {target.name}", target.create))
    if target.is_ahead:
        plan.steps.append(moving.pull_step(ctx, target))

    def allow_pull_requests() -> None:
        admin.require_actions()
        admin.allow_pull_requests()

    if target.exists and admin.allows_pull_requests():
        plan.done.append("Workflows may open pull requests.")
    else:
        detail = f'This ticks "{PULL_REQUEST_SWITCH}".'
        plan.steps.append(SetupStep("Let workflows open pull requests", allow_pull_requests, (detail,)))


def _plan_schedule(
    plan: SetupPlan,
    ctx: Context,
    target: TargetRepository,
    desk: Desk,
    variables: Mapping[str, str],
    wanted: bool | None,
) -> None:
    switch = readiness.schedule_switch(variables.get(workflow_schedule.SWITCH))
    set_switch = partial(target.admin.set_variable, workflow_schedule.SWITCH)
    if switch is ScheduleSwitch.ON and wanted is not False:
        plan.done.append("The schedule is on.")
    elif switch is ScheduleSwitch.OFF and wanted is not True:
        plan.done.append("The schedule is off, as you left it. --schedule switches it on.")
    elif wanted is False:
        plan.steps.append(SetupStep("Set the schedule to off", partial(set_switch, "off")))
    else:
        details = (workflow_schedule.cost_notice(needs.workflow_text(desk), ctx.clock()), workflow_schedule.TERMS)
        plan.steps.append(
            SetupStep("Switch the schedule on", partial(set_switch, "on"), details, optional=True, default_answer=False)
        )


def _plan_first_run(plan: SetupPlan, target: TargetRepository, job: str, *, stores_secrets: bool) -> None:
    earlier_runs = []
    if target.heads:
        if target.admin.workflow_is_disabled():
            fix = f"Choose Enable workflow at {target.admin.repository.pages.workflow}"
            raise DeskError("The workflow is disabled.", fix)
        earlier_runs = target.admin.runs(event="workflow_dispatch")
    if not all(run.failed for run in earlier_runs):
        plan.done.append(f"It has had a first run: {earlier_runs[0].url}")
        if not stores_secrets:
            return
        job = ""  # What that run asked for may still be waiting for a key, and must not be asked for twice.

    def start_run() -> str:
        return f"Follow it at {target.admin.dispatch(target.branch, job)}"

    if job:
        detail = "This calls the model once. The result comes as a pull request in a few minutes."
        plan.steps.append(SetupStep(f"Start a first run, of {job}", start_run, (detail,), optional=True))
    else:
        plan.steps.append(SetupStep("Start a tick, which runs whatever is due", start_run, optional=True))


def _add_notes(plan: SetupPlan, ctx: Context, desk: Desk, *, commits: bool) -> None:
    """Note what is left to the owner. `commits` is whether the plan commits the files that setup edits."""
    uncommitted = list(ctx.checkout.uncommitted())
    if commits:
        uncommitted = [path for path in uncommitted if path not in _EDITED_BY_SETUP]
    if uncommitted:
        plan.notes.append(f"Only commits go to GitHub. Not committed: {', '.join(abridged(uncommitted, 5))}.")
    if readiness.runs_unsandboxed(desk):
        plan.notes.append(
            f'isolation = "host" in {settings.PATH} holds on GitHub too, and is weaker than the sandbox. '
            'Unless this machine needs it, set it to "sandbox".'
        )
    if not readiness.enabled_jobs(desk):
        plan.notes.append("No job is switched on yet. Set `enabled: true` in a file under jobs/, commit and push.")
