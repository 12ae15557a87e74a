"""Reads a whole desk. One bad file disables only what rests on it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from quietdesk.base.errors import DeskError, Problem
from quietdesk.base.files import Files
from quietdesk.base.text import code, one_line
from quietdesk.desk import builtin_jobs, job, mcp_servers, role_folder, settings
from quietdesk.desk.job import Job
from quietdesk.desk.reader import Reader
from quietdesk.desk.role import Role
from quietdesk.desk.settings import Settings
from quietdesk.model.chat import Address
from quietdesk.model.task import ASSISTANT, MAX_DEPTH, NEWS, Task, job_key
from quietdesk.rules.boundaries import Rules

_JOB = re.compile(r"jobs/(?!readme\.md)[^/.][^/]*\.md", re.IGNORECASE)
_EVAL = re.compile(r"(assistant/)?evals/[^/.][^/]*\.md")
_SETTINGS = re.compile(re.escape(settings.PATH))


@dataclass(frozen=True)
class Desk:
    files: Files
    settings: Settings
    roles: Mapping[str, Role]
    jobs: Mapping[str, Job]
    broken_jobs: frozenset[str]
    """Their keys. A broken role's are not known, so its name and a slash stand for them all."""
    problems: tuple[Problem, ...]
    manners: Mapping[str, Job]
    """By role: the backend, model and timeout of its runs."""

    def job(self, name: str) -> Job:
        """By its key, or by the name of the coworker whose news it is."""
        name = name.strip().lower().removeprefix("jobs/").removesuffix(".md").replace(" ", "-")
        if found := self.jobs.get(name) or self.jobs.get(job_key(name, NEWS)):
            return found
        role = self.roles.get(name.partition("/")[0])
        if self.is_broken(name) or (role and role.broken):
            errors = self.errors
            own = [each for each in errors if job.name_of(each.file) == name or (role and role.folder in each.file)]
            raise DeskError(str((own or errors)[0]))
        if role and role.is_off:
            raise DeskError(f"{role.name} cannot run while the mode is off.", f"Run `quietdesk hire {role.name}`.")
        if role and role.name == name:
            raise DeskError(
                f"{name} has no sensors to run on.", f"Give it work with `quietdesk note TEXT --to {name}`."
            )
        fix = f"The jobs are: {', '.join(self.jobs)}." if self.jobs else "Add one to jobs/."
        raise DeskError(f'There is no job named "{one_line(name, 80)}".', fix)

    def runnable(self, name: str) -> Job:
        chosen = self.job(name)
        if self.roles[chosen.role].mode(chosen) == "off":
            fix = "Change it in AUTHORITY.md, or in the job."
            raise DeskError(f"{chosen.key} cannot run while the mode is off.", fix)
        return chosen

    @property
    def rules(self) -> Rules:
        """Every role's together, for keeping the books."""
        return sum((role.rules for role in self.roles.values()), Rules())

    @property
    def errors(self) -> list[Problem]:
        return [each for each in self.problems if each.severity == "error"]

    @property
    def working(self) -> list[Role]:
        """The roles that are not switched off."""
        return [role for role in self.roles.values() if not role.is_off]

    @property
    def secrets(self) -> set[str]:
        """The variables that the workflow must pass in for the roles' tools and sensors."""
        return {name for role in self.roles.values() for name in role.secrets}

    def is_broken(self, key: str) -> bool:
        return key in self.broken_jobs or f"{key.partition('/')[0]}/" in self.broken_jobs

    def job_of(self, task: Task) -> Job | None:
        if task.is_routed and not self.roles[ASSISTANT].broken:
            return builtin_jobs.routed(self.manners[ASSISTANT], task)
        return None if task.is_message else self.jobs.get(task.key)

    def job_for(self, task: Task) -> Job:
        """A message runs as a job whose prompt it is."""
        if task.is_message:
            return builtin_jobs.answering(self.manners[task.role], task)
        return self.job_of(task) or self.job(task.key)

    def home(self, role: str, job: Job | None = None) -> Address | None:
        """Where the owner hears from a role, or from one of its jobs."""
        home, manner = self.settings.chat.home, self.manners.get(role)
        topic = (job and job.topic) or (manner and manner.topic)
        return home.model_copy(update={"topic": topic}) if home and topic and home.channel == "telegram" else home

    def objection_to_handoff(self, task: Task, to: str) -> str | None:
        role = self.roles[task.role]
        if task.depth >= MAX_DEPTH:
            return f"This run is {MAX_DEPTH} steps down a chain, which ends here. Ask the owner instead."
        if to not in self.roles or to == role.name:
            return f"There is no colleague named {code(to)}."
        if not re.search(rf"(?i)(?<![\w-]){re.escape(to)}(?![\w-])", role.doc("relationships")[1]):
            return f"{role.folder}/RELATIONSHIPS.md does not name {to}."
        return f"{to} is switched off." if self.roles[to].is_off else None


def load(files: Files, root: Path) -> Desk:
    reader = Reader(files, (_JOB, _EVAL, _SETTINGS, *role_folder.KINDS))
    if not any(path.startswith(("assistant/", "jobs/", "coworkers/")) for path in reader.paths):
        fix = "Name a desk with `quietdesk -C DIR`, or make one with `quietdesk init DIR`."
        raise DeskError(f"{root} is not a desk: it has no assistant/ or jobs/ folder.", fix)
    chosen = Settings()
    for text in reader.texts(_SETTINGS).values():
        with reader.noting():
            chosen = settings.parse(text)
    # Guessing the zone or the isolation would be worse than waiting, so bad settings hold every job.
    roles, manners = role_folder.roles(reader, chosen.timezone), {}
    for name, role in roles.items():
        roles[name] = replace(role, broken=True)
        with reader.noting():
            manners[name], roles[name] = builtin_jobs.manner(role, chosen), role
    for path in reader.paths:
        if path != path.lower() and path.lower() in (settings.PATH, mcp_servers.PATH):
            reader.problems.append(Problem(path, 1, "warning", f"This is not read. Rename it to {path.lower()}."))
    assistant = roles[ASSISTANT]
    evals = {PurePosixPath(path).stem: text for path, text in reversed(reader.texts(_EVAL).items())}
    around = job.JobContext(chosen, evals, reader.paths, root, assistant.authority.mode, assistant.sensors)
    jobs, names = _jobs(reader, around), set(map(job.name_of, reader.matching(_JOB)))
    named = {name for each in jobs.values() for name in each.sensors}
    # A broken job file may name any sensor, whose news would otherwise all go to the assistant at once.
    named |= assistant.sensors.keys() if names - jobs.keys() else set()
    for role in (each for each in roles.values() if not each.broken):
        for duty in builtin_jobs.standing(role, manners[role.name], named if role is assistant else ()):
            if duty.key in names:
                message = f"The assistant's rituals or sensors also make a job named {duty.key}. Rename this file."
                reader.problems.append(Problem(f"jobs/{duty.key}.md", 1, "warning", message))
            else:
                jobs[duty.key] = duty
    working = {key: each for key, each in jobs.items() if not roles[each.role].broken}
    broken = (names - working.keys()) | {
        f"{name}/" for name, role in roles.items() if role.broken and name != ASSISTANT
    }
    return Desk(files, chosen, roles, working, frozenset(broken), tuple(reader.problems), manners)


def _jobs(reader: Reader, around: job.JobContext) -> dict[str, Job]:
    jobs: dict[str, Job] = {}
    for path, text in reader.texts(_JOB).items():
        with reader.noting():
            parsed, warnings = job.parse(path, text, around)
            if parsed.name in jobs:
                raise DeskError(f'Another job is also named "{parsed.name}".', "Rename one.", file=path)
            jobs[parsed.name] = parsed
            reader.problems += warnings
    for path in reader.paths:
        name = PurePosixPath(path).name.lower()
        if path.startswith("jobs/") and not (_JOB.fullmatch(path) or name.startswith((".", "readme"))):
            message = "This is not read as a job. A job is a file ending in .md, directly in jobs/."
            reader.problems.append(Problem(path, 1, "warning", message))
    return jobs
