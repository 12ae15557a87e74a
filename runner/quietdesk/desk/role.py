"""Who works at the desk, and what they may do."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

from quietdesk.base.text import code, printable
from quietdesk.desk import reads_and_writes
from quietdesk.desk.job import Job
from quietdesk.desk.rituals import Rituals
from quietdesk.desk.tool_grants import System, ToolGrants
from quietdesk.model.action import Mode, strictest, texts
from quietdesk.model.bundle import Bundle
from quietdesk.model.sensors import Sensor
from quietdesk.model.task import ASSISTANT
from quietdesk.model.tools import Arguments
from quietdesk.rules import protected_paths, verdict
from quietdesk.rules.authority import Authority
from quietdesk.rules.boundaries import Rules
from quietdesk.rules.matching import tool_names


@dataclass(frozen=True)
class Skill:
    path: str
    description: str


@dataclass(frozen=True)
class Role:
    name: str
    folder: str
    docs: Mapping[str, str]
    """What reaches every run, by path."""
    skills: tuple[Skill, ...]
    context: tuple[str, ...]
    rules: Rules
    authority: Authority
    tool_grants: ToolGrants
    broken: bool
    """A role that cannot read who it is, or what it may do, does not work."""
    rituals: Rituals = field(default_factory=Rituals)
    sensors: Mapping[str, Sensor] = field(default_factory=dict)

    @property
    def is_off(self) -> bool:
        return self.authority.mode == "off"

    def doc(self, kind: str) -> tuple[str, str]:
        """The path and text of one of its own docs, such as "role"."""
        own = (each for each in self.docs.items() if each[0].startswith(f"{self.folder}/"))
        return next((each for each in own if each[0].lower().endswith(f"/{kind}.md")), ("", ""))

    @property
    def secrets(self) -> dict[str, tuple[str, str, int]]:
        """The variables that a workflow must pass in, each with what uses it, and that thing's file and line."""
        sensing = {name: (each.name, each.file, each.line) for each in self.sensors.values() for name in each.variables}
        return sensing | {
            name: (each.name, self.tool_grants.file, each.line) for name, each in self.tool_grants.secrets.items()
        }

    def mode(self, job: Job | None) -> Mode:
        return strictest(self.authority.mode, job.mode if job else "live")

    def systems(self, job: Job) -> list[System]:
        """Those that a job is offered some tool of."""
        wanted = job.tools
        return [
            system
            for system in self.tool_grants.systems
            if wanted is None
            or any(tool_names.matches(each, system.name) or tool_names.matches(system.name, each) for each in wanted)
        ]

    def offers(self, job: Job | None, tool: str) -> bool:
        narrowed = (
            job is not None and job.tools is not None and not any(tool_names.matches(each, tool) for each in job.tools)
        )
        return self.tool_grants.system(tool) is not None and not narrowed

    def is_write(self, tool: str, *, read_only: bool) -> bool:
        """Return whether a call is queued as an action. `read_only` is what the tool says of itself."""
        system = self.tool_grants.system(tool)
        if system is None or not (read_only or system.lists_as_read(tool)):
            return True
        return reads_and_writes.why_write(system, self.authority, self.rules, tool) is not None

    def repositories(self, desk_repository: str) -> list[str]:
        """Return the GitHub repositories that the role's files give it, some perhaps as `owner/*`.

        The desk's own is among them unless a coworker has been pointed elsewhere. It is empty off GitHub.
        """
        found = []
        if self.name == ASSISTANT or not self._has_github_tokens:
            found.append(desk_repository)
        for system in self.tool_grants.systems:
            if system.name == "github":
                found += [*system.tokens, *system.repositories]
            elif system.project:
                found.append(system.project.repository)
        for sensor in self.sensors.values():
            if sensor.kind == "github":
                found.append(sensor.options.get("repo", desk_repository))
        return list({name.lower(): name for name in found if name}.values())

    @property
    def _has_github_tokens(self) -> bool:
        return any(system.tokens for system in self.tool_grants.systems)

    def denial(self, job: Job | None, tool: str, arguments: Arguments, *, write: bool) -> str | None:
        """The one question that the broker, publish and deliver each ask of a call."""
        if not self.offers(job, tool):
            return f"{self.folder}/TOOLS.md does not offer {tool} to this job."
        if write and any(printable(text) != text.replace("\r", "") for text in texts(arguments)):
            return "The arguments hold control characters, which the owner could not see."
        # The runner fills in `repo`, and with no token it can only be the desk's own.
        fixed = ["repo"] if tool_names.matches("github", tool) and not self._has_github_tokens else []
        return verdict.for_tool(self.rules, tool, arguments, write=write, fixed=fixed)

    def names_domain(self, url: str) -> bool:
        """Return whether the role's rules have a list of allowed domains, and allow this address."""
        return bool(self.rules.allowed("domains")) and verdict.for_url(self.rules, url) is None

    def objection(
        self, job: Job | None, bundle: Bundle, existing: Collection[str], secret_in: Callable[[bytes], str | None]
    ) -> str | None:
        """Why nothing of a run may be kept. Work asks first; publish, which trusts nothing, asks again."""
        for change in bundle.changes:
            if why := verdict.for_path(self.rules, change.path):
                return f"The run changed {code(change.path)}. {why}"
        for action in bundle.actions:
            if name := secret_in(action.model_dump_json().encode()):
                return f"The run put the secret {name} into a call of {action.tool}."
            if why := self.denial(job, action.tool, action.arguments, write=True):
                return f"The run asked for {action.tool}. {why}"
        return protected_paths.objection(bundle.changes, existing, self.folder, secret_in)

    def may_search(self, job: Job, *, hooked: bool) -> bool:
        """The provider searches on its own side, so its search is off wherever a rule could not be held there."""
        if self.authority.holds_back("web.search"):
            return False
        unheld = self.rules.bans_phrases or any(rate.matches("web.search") for rate in self.rules.rates)
        return not (
            self.denial(job, "web.search", {}, write=False) or self.rules.limits_domains or (unheld and not hooked)
        )
