"""A role's outside systems behind one door. Each is opened on first use, and whatever goes wrong is a ToolError."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

from quietdesk.base.errors import OutcomeUnknown, ToolError
from quietdesk.base.secrets import Secrets
from quietdesk.base.text import one_line
from quietdesk.desk.role import Role
from quietdesk.desk.tool_grants import System
from quietdesk.model.tools import Arguments, Tool
from quietdesk.rules import verdict
from quietdesk.services.mcp.vault import Vault
from quietdesk.services.toolbox import MAX_REPLY, Toolbox, ToolReply

if TYPE_CHECKING:
    from quietdesk.services.code.tools import CodeTools


class ToolRouter:
    def __init__(
        self, role: Role, env: Mapping[str, str], secrets: Secrets, vault: Vault, zone: ZoneInfo, repository: str
    ) -> None:
        self.role = role
        self._env = env
        self._secrets = secrets
        self._vault = vault
        self._zone = zone
        self._repository = repository
        self._boxes: dict[str, Toolbox] = {}
        self._tools: dict[str, list[Tool]] = {}
        self._lock = threading.Lock()

    def close(self) -> None:
        for box in self._boxes.values():
            box.close()

    def catalogue(self, system: System) -> list[Tool]:
        """All that the system has, offered or not."""
        if system.name not in self._tools:
            with self._translating(ToolError):
                self._tools[system.name] = self._box(system).tools()
        return self._tools[system.name]

    def tools(self, system: System) -> list[Tool]:
        if missing := system.lacks(self._env):
            raise ToolError(f"{system.name} needs {' and '.join(missing)}, which is not set here.")
        return [tool for tool in self.catalogue(system) if system.offers(tool.name)]

    def find(self, name: str) -> tuple[System, Tool]:
        system = self.role.tool_grants.system(name)
        tool = system and next((tool for tool in self.tools(system) if tool.name == name), None)
        if not (system and tool):
            raise ToolError(f"There is no tool named {name}.")
        return system, tool

    def is_write(self, name: str) -> bool:
        return self.role.is_write(name, read_only=self.find(name)[1].read_only)

    def with_defaults(self, name: str, arguments: Arguments) -> Arguments:
        """Return an agent's arguments with the repository filled in, before they are checked, shown or stored."""
        if not name.startswith("github.") or "repo" in arguments:
            return arguments
        repositories = self.role.repositories(self._repository)
        if default := _only_repository(repositories):
            return {"repo": default, **arguments}
        raise ToolError(f"Give `repo` as owner/name. This role works in: {', '.join(repositories) or 'no repository'}.")

    def validate(self, name: str, arguments: Arguments) -> None:
        self.fit(self.find(name)[1], arguments)

    def fit(self, tool: Tool, arguments: Arguments) -> None:
        """Raises ToolError unless the arguments fit the tool's schema."""
        import jsonschema
        import referencing

        schema: Any = tool.schema
        with self._translating(ToolError):
            # With its own empty registry, a server's schema cannot make us fetch a `$ref`.
            validator = jsonschema.validators.validator_for(schema)(schema, registry=referencing.Registry())
            if error := jsonschema.exceptions.best_match(validator.iter_errors(arguments)):
                raise ToolError(f"The arguments do not fit {tool.name}, at {error.json_path}: {error.message}.")

    def call(self, name: str, arguments: Arguments) -> str:
        self.validate(name, arguments)
        with self._translating(OutcomeUnknown):
            reply = self._box(self.find(name)[0]).call(name, arguments)
        if len(reply) > MAX_REPLY and not self.is_write(name):
            raise ToolError(f"The reply is longer than {MAX_REPLY:,} characters. Ask for less, or a page at a time.")
        return reply.redacted(self._secrets.redact) if isinstance(reply, ToolReply) else self._secrets.redact(reply)

    def target(self, name: str, arguments: Arguments) -> tuple[tuple[str, Arguments] | None, str]:
        """The read that shows what a write acts on, and that thing in a few words, where the system can say."""
        with self._translating(ToolError):
            box = self._box(self.find(name)[0])
            return box.target(name, arguments), one_line(self._secrets.redact(box.describe(name, arguments)))

    def code(self) -> "CodeTools":
        """The repository that the role codes in."""
        from quietdesk.services.code.tools import CodeTools

        project = next((each.project for each in self.role.tool_grants.systems if each.project), None)
        if not project:
            raise ToolError("TOOLS.md names no repository to code in.")
        if project.repository.lower() == self._repository.lower():
            raise ToolError(
                "A role cannot code in the desk itself, which holds its own rules. Name another repository."
            )
        return CodeTools(project, self._env, partial(verdict.for_path, self.role.rules))

    @contextmanager
    def _translating(self, unexpected: type[ToolError]) -> Iterator[None]:
        try:
            yield
        except ToolError as error:
            raise type(error)(one_line(self._secrets.redact(str(error)), 1500)) from None
        except Exception as error:  # Another party's reply can break a client in ways that none of them lists.
            raise unexpected(one_line(self._secrets.redact(f"The tool broke down: {error!r}"))) from None

    def _box(self, system: System) -> Toolbox:
        with self._lock:
            if system.name not in self._boxes:
                self._boxes[system.name] = self._open(system)
            return self._boxes[system.name]

    def _open(self, system: System) -> Toolbox:
        """The clients are slow to import, so a desk pays only for those that it uses."""
        if system.command:
            from quietdesk.services.command.tools import CommandTools

            return CommandTools(system.command, self._env)
        if system.server:
            from quietdesk.services.mcp.tools import McpTools

            return McpTools(system.server, self._env, self._vault, self._secrets)
        if system.project:
            return self.code()
        if system.name == "slack":
            from quietdesk.services.slack.tools import SlackTools

            return SlackTools(self._env)
        if system.name == "mail":
            from quietdesk.services.mail.tools import MailTools

            return MailTools(self._env)
        if system.name == "calendar":
            from quietdesk.services.calendar.tools import CalendarTools

            return CalendarTools(self._env, self._zone)
        if system.name == "github":
            from quietdesk.services.github.tools import GitHubTools

            forbidden = partial(verdict.for_path, self.role.rules)
            default = _only_repository(self.role.repositories(self._repository))
            return GitHubTools(self._env, self._repository, system.tokens, forbidden, offered_default=default)
        if system.name == "web":
            from quietdesk.services.web.tools import WebTools

            return WebTools(lambda url: self.role.denial(None, "web.fetch", {"url": url}, write=False))
        raise ToolError(f"assistant/mcp.json has no server for {system.name}.")


def _only_repository(repositories: list[str]) -> str | None:
    if len(repositories) == 1 and not repositories[0].endswith("/*"):
        return repositories[0]
    return None
