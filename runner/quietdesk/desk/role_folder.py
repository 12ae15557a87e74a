"""Reads a role from its folder: the assistant's, or a coworker's."""

import re
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from zoneinfo import ZoneInfo

from quietdesk.base.errors import DeskError, Problem
from quietdesk.base.text import one_line
from quietdesk.desk import frontmatter, mcp_servers, rituals, sensors, tool_grants
from quietdesk.desk.reader import Reader
from quietdesk.desk.role import Role, Skill
from quietdesk.model.sensors import Sensor
from quietdesk.model.task import ASSISTANT
from quietdesk.rules import authority, verdict
from quietdesk.rules.boundaries import Rules
from quietdesk.rules.parsing.boundaries_file import parse as parse_rules

_SHARED = ("soul", "plan", "agents", "boundaries")
"""The assistant's docs that reach every role."""
_ORDER = ["soul", "plan", "agents", "role", "responsibilities", "goals", "workspace", "relationships", "rituals"]
_ORDER += ["tools", "authority", "boundaries"]
_FOLDER = r"(assistant|coworkers/[^/.][^/]*)"
# ai-coworkers keeps the same files one level down, in role/.
_DOCS = re.compile(rf"{_FOLDER}/(role/)?(({'|'.join(_ORDER)})\.md|sensors\.json)", re.IGNORECASE)
_SKILL = re.compile(rf"{_FOLDER}/skills/.+/SKILL\.md", re.IGNORECASE)
_SERVERS = re.compile(re.escape(mcp_servers.PATH))
_NO_EFFECT = {
    r"role/rituals/[^/]+\.json": "This has no effect here. Write the ritual as a bullet in RITUALS.md.",
    r"state/memory/MEMORY\.md": "This is not put into prompts. Move what is true into memory/MEMORY.md.",
    r"(role/)?[^/]+\.(json|ya?ml)": "This has no effect here.",
    r"role/[^/]+\.md": "This is not one of a role's docs, so it is not put into prompts.",
}
KINDS = (_DOCS, _SKILL, _SERVERS)


def roles(reader: Reader, zone: ZoneInfo) -> dict[str, Role]:
    """Bad settings, which the reader has already noted, stop every role. So does a fault in a doc that all share."""
    stopped = bool(reader.problems)
    known = mcp_servers.Servers(unreadable=bool(reader.matching(_SERVERS)))
    for content in reader.texts(_SERVERS).values():
        with reader.noting():
            known = mcp_servers.parse(content)
    reader.problems += known.problems
    folders: dict[str, list[str]] = {ASSISTANT: []}
    for path in reader.matching(_DOCS):
        folders.setdefault(
            path.split("/")[0] if path.startswith(ASSISTANT) else "/".join(path.split("/")[:2]), []
        ).append(path)
    assistant = _Folder(reader, ASSISTANT, folders.pop(ASSISTANT))
    found = {ASSISTANT: assistant.role(None, known, zone, stopped=stopped)}
    stopped = stopped or bool(assistant.faulty & set(_SHARED))
    for folder, paths in folders.items():
        name = folder.split("/")[1].lower()
        if name in found or not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,39}", name):
            message = f'"{name}" cannot be a coworker\'s name. Rename the folder, with letters, digits and hyphens.'
            reader.problems.append(Problem(paths[0], 1, "error", message))
        else:
            found[name] = _Folder(reader, folder, paths).role(found[ASSISTANT], known, zone, stopped=stopped)
    return found


class _Folder:
    def __init__(self, reader: Reader, folder: str, paths: list[str]) -> None:
        self._reader = reader
        self._folder = folder
        self._paths: dict[str, str] = {}
        self._texts: dict[str, str] = {}
        self._first_problem = len(reader.problems)
        for path in paths:
            with reader.noting():
                if (kind := _kind(path)) in self._paths:
                    raise DeskError(f"{self._paths[kind]} is the same doc.", "Keep one.", file=path)
                self._texts[kind], self._paths[kind] = reader.text(path), path

    @property
    def faulty(self) -> set[str]:
        return {_kind(each.file) for each in self._reader.problems[self._first_problem :] if each.severity == "error"}

    def role(self, assistant: Role | None, known: mcp_servers.Servers, zone: ZoneInfo, *, stopped: bool) -> Role:
        reader, name = self._reader, self._folder.split("/")[-1].lower()
        granted, rules, habits = authority.Authority(), Rules(), rituals.Rituals()
        with reader.noting():
            granted = authority.parse(*self._doc("authority"))
        if assistant and granted.mode == "off":  # Nothing else of it is in use, so nothing else can be wrong.
            return Role(
                name, self._folder, {}, (), (), assistant.rules, granted, tool_grants.ToolGrants(), broken=False
            )
        with reader.noting():
            rules = parse_rules(*self._doc("boundaries"))
        with reader.noting():
            habits = rituals.parse(*self._doc("rituals"), zone)
        if assistant and "role" not in self._texts and "role" not in self.faulty:
            reader.problems.append(
                Problem(f"{self._folder}/ROLE.md", 1, "error", "This is missing. Write what the job is.")
            )
        # Working without a rule would be worse than waiting. A broken tool or sensor is merely left out.
        broken = stopped or bool(self.faulty - {"tools", "sensors"})
        reader.problems += [*rules.warnings, *granted.warnings, *habits.warnings, *self._without_effect()]
        rules = assistant.rules + rules if assistant else rules
        own = (f"{ASSISTANT}/", f"{self._folder}/")
        allowed = [
            path for path in reader.paths if path.startswith(own) and ("/context/" in path or "/skills/" in path)
        ]
        allowed = [path for path in allowed if not verdict.for_path(rules, path)]
        shared: Mapping[str, str] = assistant.docs if assistant else {}
        docs = {path: text for path, text in shared.items() if _kind(path) in _SHARED}
        return Role(
            name=name,
            folder=self._folder,
            docs=docs | {self._paths[kind]: self._texts[kind] for kind in _ORDER if kind in self._texts},
            skills=tuple(
                each for each in (*(assistant.skills if assistant else ()), *self._skills()) if each.path in allowed
            ),
            context=tuple(path for path in allowed if path.startswith(tuple(f"{each}context/" for each in own))),
            rules=rules,
            authority=granted,
            tool_grants=self._kit(known),
            broken=broken,
            rituals=habits,
            sensors=self._sensors(),
        )

    def _doc(self, kind: str) -> tuple[str, str]:
        return self._paths.get(kind, f"{self._folder}/{kind.upper()}.md"), self._texts.get(kind, "")

    def _kit(self, known: mcp_servers.Servers) -> tool_grants.ToolGrants:
        found = tool_grants.ToolGrants(self._doc("tools")[0])
        with self._reader.noting():
            found = tool_grants.parse(*self._doc("tools"), known)
        self._reader.problems += found.problems
        return found

    def _sensors(self) -> dict[str, Sensor]:
        with self._reader.noting():
            found, problems = sensors.parse(*self._doc("sensors")) if "sensors" in self._texts else ((), ())
            self._reader.problems += problems
            return {sensor.name: sensor for sensor in found}
        return {}

    def _skills(self) -> Iterator[Skill]:
        for path in (each for each in self._reader.matching(_SKILL) if each.startswith(f"{self._folder}/")):
            description = ""
            try:
                description = _description(path, self._reader.text(path))
            except DeskError as error:
                message = f"{error.message} Until then, runs see this skill without its description."
                self._reader.problems.append(Problem(path, error.line, "warning", message))
            yield Skill(path, one_line(description, 1024))

    def _without_effect(self) -> Iterator[Problem]:
        for path in self._reader.paths if self._folder != ASSISTANT else ():
            if path.startswith(f"{self._folder}/") and not _DOCS.fullmatch(path):
                inner = path.removeprefix(f"{self._folder}/")
                if message := next((said for form, said in _NO_EFFECT.items() if re.fullmatch(form, inner)), None):
                    yield Problem(path, 1, "warning", message)


def _description(path: str, text: str) -> str:
    """Other assistants put up with frontmatter that is not YAML, such as `argument-hint: [issue] [format]`."""
    try:
        return frontmatter.split(path, text)[0].text("description")
    except DeskError:
        block = text.lstrip().partition("\n---")[0] if text.lstrip().startswith("---") else ""
        if found := re.search(r"(?m)^description:[ >|+-]*(.*(?:\n[ \t].*)*)", block):
            return found[1].strip().strip("\"'")
        raise


def _kind(path: str) -> str:
    return PurePosixPath(path).stem.lower()
