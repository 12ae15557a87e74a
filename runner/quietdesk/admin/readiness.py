"""The facts that decide whether a desk is ready to run.

`doctor`, `setup` and the workflow's checklist all judge by these, and each says the result in its own words.
"""

from collections.abc import Collection
from enum import Enum, auto

from quietdesk.admin import needs
from quietdesk.desk import workflow_schedule
from quietdesk.desk.job import Job
from quietdesk.desk.load import Desk


class ScheduleSwitch(Enum):
    """The state of the repository's variable that lets the workflow's schedule start ticks."""

    ON = auto()
    OFF = auto()
    UNDECIDED = auto()
    """The owner has not set the variable."""
    UNKNOWN = auto()
    """The variable cannot be read from here."""


def schedule_switch(value: str | None) -> ScheduleSwitch:
    """Return what the variable's value means. None stands for a variable that is not set."""
    if value is None:
        return ScheduleSwitch.UNDECIDED
    if workflow_schedule.is_on(value):
        return ScheduleSwitch.ON
    return ScheduleSwitch.OFF


def enabled_jobs(desk: Desk) -> list[Job]:
    """Return the jobs that a schedule or a sensor can wake."""
    working = {role.name for role in desk.active_roles}
    return [job for job in desk.jobs.values() if job.role in working and (job.schedules or job.watches)]


def needs_ticks(desk: Desk) -> bool:
    """Return whether ticks have anything to do unasked: a job to wake, or a chat to read."""
    return bool(enabled_jobs(desk) or desk.settings.chat.home)


def has_workflow(desk: Desk) -> bool:
    return bool(needs.workflow_text(desk))


def runs_unsandboxed(desk: Desk) -> bool:
    return desk.settings.isolation == "host"


def may_be_signed_in(desk: Desk, variables: Collection[str] | None) -> bool:
    """Return whether a workflow's runs may need no key, because a runner of the owner's own can hold a sign-in.

    `variables` are the names of the repository's variables, or None where they cannot be listed.
    """
    if not runs_unsandboxed(desk):
        return False
    return variables is None or not needs.RUNNERS.isdisjoint(variables)


def models_without_key(desk: Desk, available: Collection[str]) -> list[needs.ModelNeed]:
    """Return the desk's models that cannot run with the secrets and variables named in `available`."""
    return [model for model in needs.models(desk) if not model.runs_with(available)]


def is_missing(secret: needs.Need, available: Collection[str]) -> bool:
    """Return whether the desk cannot do without a secret, and `available` does not name it."""
    return secret.required and secret.name not in available


def was_renamed(name_here: str, name_on_github: str) -> bool:
    """Return whether GitHub now calls the repository something else. It ignores case in names."""
    return name_here.lower() != name_on_github.lower()


def fix_for_renaming(clone_url: str) -> str:
    return f"Run `git remote set-url origin {clone_url}`, then `quietdesk adopt`."
