"""jobs/<name>.md: a prompt with triggers."""

import heapq
import os
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import groupby
from pathlib import Path, PurePosixPath

from quietdesk.base import schedule
from quietdesk.base.errors import DeskError, Problem
from quietdesk.base.schedule import Schedule
from quietdesk.base.schedule.once import Once
from quietdesk.desk import chat_settings, frontmatter, job_schedule
from quietdesk.desk.fields import Fields
from quietdesk.desk.settings import BACKENDS, Settings, model_name
from quietdesk.model.action import Mode
from quietdesk.model.task import ASSISTANT, Task, job_key
from quietdesk.rules.authority import mode_of
from quietdesk.rules.matching import tool_names

LONGEST_TIMEOUT = timedelta(minutes=50)
SPANS = {"day": timedelta(days=1), "week": timedelta(days=7)}
_KEYS = (
    "schedule",
    "timezone",
    "enabled",
    "description",
    "timeout",
    "max_late",
    "backend",
    "model",
    "mode",
    "tools",
    "sensors",
    "topic",
    "reflect",
)
_KEYS_FROM_PUSH = ("version", "workdir", "evals", "triggers")
_IMPORTED_ONCE = re.compile(r"^This is to be done once, at (2\d{3}-\d\d-\d\dT\d\d:\d\d):\d\dZ\.", re.MULTILINE)


@dataclass(frozen=True)
class Trigger:
    schedule: Schedule | Once
    enabled: bool
    file: str = field(default="", compare=False)
    line: int = field(default=1, compare=False)


@dataclass(frozen=True)
class Job:
    name: str
    prompt: str
    backend: str
    model: str
    triggers: tuple[Trigger, ...] = ()
    timeout: timedelta = timedelta(minutes=15)
    max_late: timedelta = timedelta(hours=12)
    workdir: str = ""
    evals: tuple[str, ...] = ()
    """The text of each rubric."""
    mode: Mode = "live"
    """It can lower the role's mode, and never raise it."""
    tools: tuple[str, ...] | None = None
    """It can narrow the role's tools."""
    role: str = ASSISTANT
    sensors: tuple[str, ...] = ()
    """If it has any, it runs only when they have news."""
    watches: bool = False
    """Whether news wakes it at any tick, and not only at a slot."""
    keeps_hours: bool = False
    """Whether its slots outside the role's working hours are passed over."""
    topic: str = ""
    """The Telegram topic for its results."""
    reflects: str = ""
    """The span that it looks back on, a day or a week. It is skipped after an empty one."""

    @property
    def key(self) -> str:
        return job_key(self.role, self.name)

    @property
    def schedules(self) -> list[Schedule | Once]:
        """Those that are switched on."""
        return [trigger.schedule for trigger in self.triggers if trigger.enabled]

    @property
    def repeating(self) -> list[Schedule]:
        """The repeating schedules that are switched on."""
        return [when for when in self.schedules if isinstance(when, Schedule)]

    @property
    def one_times(self) -> list[Once]:
        """The one-time schedules that are switched on."""
        return [when for when in self.schedules if isinstance(when, Once)]

    def is_one_time_run(self, task: Task) -> bool:
        """Return whether `task` stands for a one-time schedule, so that no later slot would make up for its loss."""
        return task.traits.is_scheduled and any(when.instant == task.due for when in self.one_times)

    def passed(self, now: datetime) -> list[Problem]:
        """Return a warning for each one-time schedule whose time has passed, as it has if its year was mistyped."""
        warnings = []
        for trigger in self.triggers:
            when = trigger.schedule
            if trigger.enabled and isinstance(when, Once) and when.instant <= now:
                message = (
                    f"Its one time, {schedule.dated(when.instant, when.zone, now)}, has passed. If it has had its run, "
                    f"you can delete it. If not, it runs at the next tick, up to {schedule.spoken(self.max_late)} late."
                )
                warnings.append(Problem(trigger.file, trigger.line, "warning", message))
        return warnings

    def next_slot(self, after: datetime) -> datetime | None:
        """None for a job that is switched off, or whose one time has passed."""
        return next(self.times(after), None) if self.schedules else None

    def times(self, after: datetime) -> Iterator[datetime]:
        """When it runs or, if it is switched off altogether, when it would."""
        schedules = self.schedules or [trigger.schedule for trigger in self.triggers]
        return (slot for slot, _ in groupby(heapq.merge(*(each.after(after) for each in schedules))))


@dataclass(frozen=True)
class JobContext:
    """What a job may refer to."""

    settings: Settings
    evals: Mapping[str, str]
    paths: Collection[str]
    root: Path
    mode: Mode
    sensors: Collection[str]


def name_of(file: str) -> str:
    return PurePosixPath(file).stem.lower()


def parse(file: str, text: str, around: JobContext) -> tuple[Job, list[Problem]]:
    name = name_of(file)
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", name):
        fix = "Rename the file with up to 64 letters, digits and hyphens, as in daily-focus.md."
        raise DeskError(f'"{name}" cannot be the name of a job.', fix, file=file)
    fields, prompt = frontmatter.split(file, text)
    fields.only(*_KEYS, *_KEYS_FROM_PUSH)
    fields.choice("version", ["1"], "1")
    if not prompt.strip():
        line = len(text.rstrip().split("\n"))
        raise DeskError("The job has no prompt.", "Write what to do below the frontmatter.", file=file, line=line)
    warnings: list[Problem] = []
    settings = around.settings
    backend = fields.choice("backend", BACKENDS, settings.backend)
    triggers = tuple(_as_imported(trigger, prompt) for trigger in _triggers(fields, around, warnings))
    job = Job(
        name=name,
        prompt=prompt,
        backend=backend,
        model=model_name(fields) or (settings.model if backend == settings.backend else ""),
        triggers=triggers,
        timeout=_timeout(fields, warnings),
        max_late=fields.parsed("max_late", schedule.duration, schedule.spoken(default_max_late(triggers))),
        workdir=_workdir(fields, around, warnings),
        evals=tuple(_rubric(fields, each, around.evals) for each in fields.names("evals")),
        mode=fields.parsed("mode", mode_of, "live"),
        tools=_tools(fields),
        sensors=fields.names("sensors"),
        reflects=fields.choice("reflect", SPANS, ""),
        topic=chat_settings.number(fields, "topic"),
    )
    if unknown := [name for name in job.sensors if name not in around.sensors]:
        raise fields.error(
            "sensors", f'There is no working sensor "{unknown[0]}".', "Add it to assistant/SENSORS.json."
        )
    on = fields.flag("enabled", True) and "off" not in (around.mode, job.mode)
    return replace(job, watches=on and bool(job.sensors) and not job.triggers), warnings


def _triggers(job: Fields, around: JobContext, warnings: list[Problem]) -> Iterator[Trigger]:
    zone = job.parsed("timezone", schedule.zone, around.settings.timezone.key)
    enabled = job.flag("enabled", True) and "off" not in (around.mode, job.parsed("mode", mode_of, "live"))
    entries = job.tables("triggers")
    for entry in entries:
        entry.only("id", "kind", "schedule", "timezone", "enabled")
        entry.choice("kind", ["cron"], "cron")
    for entry in [job, *entries] if "schedule" in job else entries:
        if not entry.text("schedule"):
            raise entry.error("schedule", "The schedule is missing.", 'Add one, such as "daily 08:00".')
        own_zone = entry.parsed("timezone", schedule.zone, zone.key)
        with entry.at("schedule"):
            read = job_schedule.of_job(entry.text("schedule"), own_zone)
        if read.caveat:
            warnings.append(entry.warning("schedule", read.caveat))
        for when in read.schedules:
            if isinstance(when, Schedule) and when.sets_both_days:
                message = "Both day fields are set, so cron runs this when either matches. "
                warnings.append(entry.warning("schedule", message + 'For the first Monday, write "0 9 * * 1#1".'))
            yield Trigger(when, entry.flag("enabled", True) and enabled, entry.file, entry.line("schedule"))


def default_max_late(triggers: Collection[Trigger]) -> timedelta:
    """A one-time run has no next slot, so it waits longer. Still, a new ledger must not run last year's again."""
    if triggers and all(isinstance(trigger.schedule, Once) for trigger in triggers):
        return timedelta(days=7)
    return Job.max_late


def _as_imported(trigger: Trigger, prompt: str) -> Trigger:
    """Read a one-time job as version 0.1.0 imported it: yearly cron, with the one instant named in the prompt."""
    found = _IMPORTED_ONCE.search(prompt)
    if not found:
        return trigger
    try:
        wall = datetime.fromisoformat(found[1])
    except ValueError:
        return trigger
    if str(trigger.schedule) != f"{wall.minute} {wall.hour} {wall.day} {wall.month} * UTC":
        return trigger
    return replace(trigger, schedule=Once(wall, trigger.schedule.zone))


def _timeout(fields: Fields, warnings: list[Problem]) -> timedelta:
    timeout = fields.parsed("timeout", schedule.duration, "15m")
    if timeout > LONGEST_TIMEOUT:
        longest = schedule.spoken(LONGEST_TIMEOUT)
        warnings.append(fields.warning("timeout", f"A run is stopped after {longest} at most. Split the job."))
    return min(timeout, LONGEST_TIMEOUT)


def _workdir(fields: Fields, around: JobContext, warnings: list[Problem]) -> str:
    given = fields.text("workdir", ".")
    inside = os.path.relpath(around.root / given, around.root)
    if inside == ".":
        return ""
    if any(path.startswith(f"{inside}/") for path in around.paths):
        return inside
    message = f'The workdir "{given}" is not a folder of this desk, so the job runs at the top of the desk. '
    warnings.append(fields.warning("workdir", message + "Copy in the files that it needs, or remove the line."))
    return ""


def _tools(fields: Fields) -> tuple[str, ...] | None:
    tools = tuple(tool_names.canonical(name) for name in fields.names("tools") if name.lower() != "none")
    for tool in tools:
        if tool.lower() != "mcp" and not tool_names.is_tool(tool):
            fix = "Write names as in [web, mail.search, mcp.linear, cli.td], or [] for none."
            raise fields.error("tools", f'"{tool}" is not the name of a tool or a system.', fix)
    return tools if "tools" in fields else None


def _rubric(fields: Fields, name: str, evals: Mapping[str, str]) -> str:
    if name not in evals:
        fix = f"Write assistant/evals/{name}.md, or take the name out."
        raise fields.error("evals", f'There is no readable eval named "{name}".', fix)
    return evals[name]
