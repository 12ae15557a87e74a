"""TOOLS.md: which outside systems a role may reach, which of their tools only read, and the secrets they need."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from quietdesk.base.errors import DeskError, Problem
from quietdesk.base.markdown.bullets import Bullet, outline
from quietdesk.desk import mcp_servers as mcp
from quietdesk.model.tools import VAULT_KEY, Command, Server
from quietdesk.rules.matching import tool_names

BUILT_IN: Mapping[str, Mapping[str, bool]] = {
    "web": {},
    "github": {},
    "mail": {"MAIL_USER": True, "MAIL_PASSWORD": True, "MAIL_HOST": False},
    "calendar": {"CALENDAR_URLS": True},
    "slack": {"SLACK_BOT_TOKEN": True},
    "code": {},
}
"""With the variables that each one uses, and whether they are required."""
RUNNERS_OWN = re.compile(
    r"(GITHUB|ACTIONS|RUNNER|QUIETDESK)_.*|(ANTHROPIC|OPENAI)_API_KEY|(CLAUDE_CODE_OAUTH|TELEGRAM_BOT)_TOKEN"
)
_MACHINES_OWN = ("HOME", "PATH", "PWD", "USER", "TMPDIR", "LANG")
_WITHHELD = re.compile(r"\b(not|never|don't|forbidden|off limits|disabled)\b", re.IGNORECASE)
_DETAIL = re.compile(r"[*_]*(reads?|writes?|install|secrets?|tokens?)\b[^:`]*(?::[*_]*|$)(.*)", re.IGNORECASE)
_PROJECT_DETAIL = re.compile(r"[*_]*(repo(?=sitory|\b)|token|setup|test)(?:sitory|s)?[*_]*:[*_]*(.*)", re.IGNORECASE)
_ALWAYS_THERE = ("ask", "clock", "think", "handoff", "pace", "noop")
"""Every run has these, or in the clock's case is told the time, whether or not they are listed."""
_NO_MEMORY = "The memory tool has no effect here: what a role remembers is files that you merge. Remove the bullet."
_NO_PROJECT = 'Beneath it, add "- Repository: `owner/name`" and "- Token: `CODE_TOKEN`".'
_REPOSITORY = re.compile(r"`([\w-]+/[\w.-]+)(?<!\.md)`")
_QUOTED_OR_EXCEPTION = re.compile(
    r"`[^`]*`|(?<![\w-])(?P<exception>except|excluding|but|not|never|other than|apart from)(?![\w-])", re.IGNORECASE
)
_SUBCOMMAND = re.compile(r"[\w:-]+( [\w:-]+)*")


@dataclass(frozen=True)
class Project:
    """The repository that a role codes in. `token` names a variable; `setup` and `test` are shell lines."""

    repository: str
    token: str
    setup: str = ""
    test: str = ""


@dataclass(frozen=True)
class System:
    """One bullet's worth: `mail`, `mcp.linear`, `cli.td`."""

    name: str
    line: int
    offered: tuple[str, ...]
    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    variables: Mapping[str, bool] = field(default_factory=dict)
    server: Server | None = None
    command: Command | None = None
    tokens: Mapping[str, str] = field(default_factory=dict)
    """For `github`: by repository, the variable that holds its token."""
    project: Project | None = None
    repositories: tuple[str, ...] = ()
    """For `github`: those that its bullet names in backticks, with or without a token."""

    @property
    def is_connector(self) -> bool:
        """An MCP server that only the owner's own CLI knows."""
        return self.name.startswith("mcp.") and self.server is None

    def offers(self, tool: str) -> bool:
        return any(tool_names.matches(pattern, tool) for pattern in self.offered)

    def lists_as_read(self, tool: str) -> bool:
        """Return whether the owner lists a server's tool under Reads. No line makes a read of a built-in write."""
        return self.name not in BUILT_IN and any(tool_names.matches(pattern, tool) for pattern in self.reads)

    def lacks(self, env: Mapping[str, str]) -> list[str]:
        return [name for name, required in self.variables.items() if required and not env.get(name)]


@dataclass(frozen=True)
class ToolGrants:
    file: str = ""
    systems: tuple[System, ...] = ()
    problems: tuple[Problem, ...] = ()

    def system(self, tool: str) -> System | None:
        """The one that offers `tool`."""
        return next((system for system in self.systems if system.offers(tool)), None)

    @property
    def secrets(self) -> dict[str, System]:
        """The variables that a workflow must pass in, each with a system that uses it."""
        return {name: each for each in reversed(self.systems) for name in each.variables if name not in _MACHINES_OWN}


def parse(file: str, text: str, servers: mcp.Servers) -> ToolGrants:
    grouped: dict[str, list[tuple[str, Bullet]]] = {}
    problems = []
    for bullet in outline(file, text).bullets:
        if any(_WITHHELD.search(heading) for heading in bullet.headings[-1:]):
            continue
        first = re.match(r"[*_`]*([\w.*-]*)", bullet.text)
        tool = tool_names.canonical(first[1].rstrip("*_.") if first else "")
        declares = any(_DETAIL.match(child.text) for child in bullet.children)
        own = "" if any(tool_names.matches(each, tool) for each in servers.names) else tool.partition(".")[0].lower()
        if own in _ALWAYS_THERE:
            continue
        if own == "memory":
            problems.append(Problem(file, bullet.line, "warning", _NO_MEMORY))
        elif name := _system_of(tool, servers, declares):
            whole = name.casefold() in (tool.casefold(), f"mcp.{tool}".casefold(), f"cli.{tool}".casefold())
            grouped.setdefault(name, []).append((name if whole else tool, bullet))
        else:
            fix = f"Begin with {', '.join(BUILT_IN)}, mcp.SERVER, or a program that has Reads or Writes beneath it."
            problems.append(Problem(file, bullet.line, "warning", f"This offers no tool. {fix}"))
    systems = []
    for name, bullets in grouped.items():
        if name.startswith("mcp.") and (servers.unreadable or name[4:] in servers.names - servers.usable.keys()):
            continue  # mcp.json's own error says why.
        line, server = bullets[0][1].line, servers.usable.get(name[4:]) if name.startswith("mcp.") else None
        try:
            if name != "code":
                systems.append(_system(file, name, bullets, server))
            elif project := _project(file, line, [child for _, bullet in bullets for child in bullet.children]):
                systems.append(System(name, line, (name,), variables={project.token: True}, project=project))
            else:
                problems.append(Problem(file, line, "warning", f"code has no repository to work in. {_NO_PROJECT}"))
        except DeskError as error:
            problems.append(error.problem())
    return ToolGrants(file, tuple(systems), tuple(problems))


def _system_of(tool: str, servers: mcp.Servers, declares: bool) -> str | None:
    first, second, *_ = [*tool.split("."), "", ""]
    if first.lower() in BUILT_IN:
        return first.lower()
    wanted = second if first.lower() == "mcp" else tool
    if known := next((name for name in sorted(servers.names) if wanted and tool_names.matches(name, wanted)), None):
        return f"mcp.{known}"
    if first.lower() in ("mcp", "cli") and second:
        return f"{first.lower()}.{second}"
    return (
        f"cli.{tool}"
        if declares and re.fullmatch(r"[\w-]+", tool) and tool.lower() not in tool_names.NAMESPACES
        else None
    )


def _system(file: str, name: str, bullets: list[tuple[str, Bullet]], server: Server | None) -> System:
    line = bullets[0][1].line
    details: dict[str, list[str]] = {"read": [], "write": [], "install": [], "secret": [], "token": []}
    excepted: list[str] = []
    for child in (child for _, bullet in bullets for child in bullet.children):
        if found := _DETAIL.match(child.text):
            key = found[1].lower().removesuffix("s")
            lines = [found[2], *(each.text for each in list(child.walk())[1:])]
            # To list a program's subcommand is to offer it. A server's tool under Writes is merely kept a write.
            if key == "read" or (key == "write" and name.startswith("cli.")):
                lines, ruled_out = _split_off_exceptions(found[2], child.children)
                excepted += ruled_out
            details[key] += filter(str.strip, lines)
    reads, writes = (tuple(_terms(map(_without_remark, details[key]))) for key in ("read", "write"))
    secrets = tuple(_terms(details["secret"]))
    tokens = {repo: variable for each in details["token"] for repo, variable in _tokens(file, line, each)}
    variables = {**BUILT_IN.get(name, {}), **dict.fromkeys(secrets, True), **dict.fromkeys(tokens.values(), False)}
    variables |= mcp.variables(server) if server else {}
    for variable in variables:
        _check_variable(file, line, name, variable)
    if server and server.url and not any(key.lower() == "authorization" for key in server.headers):
        variables[VAULT_KEY] = False
    offered = tuple(tool for tool, _ in bullets)
    if name.startswith("cli."):
        said = " ".join(details["read"] + details["write"])
        reads, writes = (tuple(each for each in side if not _is_prose(each, said, reads)) for side in (reads, writes))
        if not (reads or writes) or not all(map(_SUBCOMMAND.fullmatch, (*reads, *writes))):
            fix = 'Beneath it, list subcommands without their arguments, as in "- Reads: `task list`".'
            raise DeskError(f"{name} does not say which subcommands read and which write.", fix, file=file, line=line)
        program = name.removeprefix("cli.")
        reads, writes = (tuple(each.removeprefix(f"{program} ") for each in side) for side in (reads, writes))
        install = " && ".join(re.sub(r"^[^`]*`|`[^`]*$", "", each).strip() for each in details["install"])
        command = Command(program, tuple(each for each in reads if each not in writes), writes, install, secrets)
        return System(name, line, offered, variables=variables, command=command)

    def qualified(terms: tuple[str, ...]) -> tuple[str, ...]:
        named = (term for term in terms if " " not in term)  # Several words are prose.
        return tuple(tool_names.canonical(term) if tool_names.is_tool(term) else f"{name}.{term}" for term in named)

    named = tuple(repository for _, bullet in bullets for repository in _REPOSITORY.findall(bullet.text))
    writes += tuple(excepted)
    return System(
        name, line, offered, qualified(reads), qualified(writes), variables, server, tokens=tokens, repositories=named
    )


def _split_off_exceptions(text: str, children: list[Bullet]) -> tuple[list[str], list[str]]:
    """Return the lines of a Reads or Writes list, and the backticked names that follow a word such as "except"."""
    ruled_out = []
    for remark in re.findall(r"\([^()]*\)", text):
        ruled_out += _cut_at_exception(remark)[1]
    kept, after = _cut_at_exception(re.sub(r"\([^()]*\)", "", text))
    lines = [kept]
    ruled_out += after
    opens_exceptions = text.rstrip().endswith(":") and _cut_at_exception(text)[0] != text
    for child in children:
        if opens_exceptions:
            ruled_out += _terms(bullet.text for bullet in child.walk())
        else:
            child_lines, child_ruled_out = _split_off_exceptions(child.text, child.children)
            lines += child_lines
            ruled_out += child_ruled_out
    return lines, ruled_out


def _cut_at_exception(text: str) -> tuple[str, list[str]]:
    """Return what stands before a word such as "except", and the backticked names after it."""
    for found in _QUOTED_OR_EXCEPTION.finditer(text):
        if found["exception"]:
            return text[: found.start()].rstrip(" ,;"), re.findall(r"`([^`]+)`", text[found.end() :])
    return text, []


def _project(file: str, line: int, children: list[Bullet]) -> Project | None:
    said: dict[str, str] = {}
    for child in children:
        if found := _PROJECT_DETAIL.match(child.text):
            key, quoted = found[1].lower(), re.findall(r"`([^`]+)`", found[2])
            is_shell = key in ("setup", "test")
            if key in said or (len(quoted) > 1 and is_shell):
                fix = "Give one of each, and join commands with &&."
                raise DeskError(f"code has more than one {found[1]}.", fix, file=file, line=child.line)
            said[key] = (quoted[0] if quoted else found[2]).strip()
    if "repo" not in said:
        return None
    if not re.fullmatch(r"[\w-]+/(?!\.+\Z)[\w.-]+(?<!\.git)", said["repo"], re.ASCII) or not said.get("token"):
        raise DeskError("code needs a repository, as owner/name, and a token.", _NO_PROJECT, file=file, line=line)
    _check_variable(file, line, "code", said["token"])
    return Project(said["repo"], said["token"], said.get("setup", ""), said.get("test", ""))


def _check_variable(file: str, line: int, system: str, variable: str) -> None:
    if RUNNERS_OWN.fullmatch(variable.upper()) or not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", variable):
        fix = "Give the tool a secret of its own, named like TODOIST_API_TOKEN."
        raise DeskError(f'{system} cannot be given "{variable}".', fix, file=file, line=line)


def _is_prose(term: str, said: str, reads: tuple[str, ...]) -> bool:
    """Unquoted words that are no subcommand. Not if they go on from a read, which would then cover a write."""
    if _SUBCOMMAND.fullmatch(term) or f"`{term}`" in said or re.search(r"[<\[]", term):
        return False
    return not any(term.startswith(f"{each} ") for each in reads)


def _without_remark(line: str) -> str:
    """In "`task add`: sparingly, and never twice", what follows the colon, or a dash, names no tool."""
    found = re.fullmatch(r"(\s*(?:`[^`]+`|[\w.-]+))(?::| [-\u2013\u2014]) (?!\s*`)(.*)", line)
    return found[1] if found and "`" not in found[2] else line


def _terms(lines: Iterable[str]) -> Iterator[str]:
    for line in lines:
        bare = re.sub(r"\([^()]*\)", "", line)
        quoted = re.findall(r"`([^`]+)`", bare)
        unquoted = re.split(r",|\band\b", re.sub(r"`[^`]+`", "` `", bare).strip().removesuffix("."))
        # Beside backticks, only a lone word is a term. The rest is prose.
        terms = [*quoted, *(term for term in unquoted if not quoted or re.fullmatch(r"[\w.*-]+", term.strip()))]
        yield from (" ".join(term.split()) for term in terms if term.strip() and term.strip().lower() != "none")


def _tokens(file: str, line: int, text: str) -> list[tuple[str, str]]:
    repositories = re.findall(r"[\w.-]+/(?:\*|[\w.-]*\w)", text)
    variables = re.findall(r"(?<![\w/.-])[A-Z][A-Z0-9_]+(?![\w/-])", text)
    if not repositories or len(variables) != 1:
        fix = 'Write "- Token: `WORK_TOKEN` for `owner/repository`".'
        raise DeskError("A token needs one secret's name and its repositories.", fix, file=file, line=line)
    return [(repository, variables[0]) for repository in repositories]
