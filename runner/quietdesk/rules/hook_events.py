"""A pre-tool hook event of Claude Code, Codex, Pi or Hermes, in one vocabulary."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from quietdesk.rules.matching import tool_names

_LONGEST_PATH, _MOST = 4096, 1000
_PATH_FIELDS = ("file_path", "notebook_path", "path")
_GLOB_FIELDS = {"glob": "pattern", "find": "pattern", "grep": "glob", "search_files": "file_glob"}
_PATCHED = re.compile(r"\*\*\*\s*(?:(?:Add|Update|Delete|Move)\s+File|Move\s+to):(.*)", re.IGNORECASE)
_LITERAL = re.compile(r"[\"']([^\"'\s]{1,300})[\"']")
# They plan, ask or delegate. Each call that a delegate makes is hooked by itself.
_BOOKKEEPING = re.compile(
    r"todo(?:write|read)?|task(?:create|get|list|update|output|stop)?|agent|skill|toolsearch|structuredoutput"
    r"|(?:enter|exit)planmode|askuserquestion|bashoutput|killshell|update_plan|memory|clarify|delegate_task"
    r"|session_search|skills_list|skill_view|skill_manage|(?:read|close)_terminal|process|execute_code"
)


class Malformed(ValueError):
    pass


class HookCall(NamedTuple):
    name: str
    arguments: Mapping[str, object]
    cwd: str
    outside: bool = False
    """Whether it reaches an outside system."""
    paths: tuple[str, ...] = ()
    script: str = ""
    urls: tuple[str, ...] = ()


def call(event: object) -> HookCall:
    if not isinstance(event, dict):
        raise Malformed("it is not a JSON object")
    own, arguments = event.get("tool_name", event.get("toolName")), event.get("tool_input", event.get("input"))
    if not isinstance(own, str) or not re.fullmatch(r"\S{1,300}", own):
        raise Malformed("it names no tool")
    if not isinstance(arguments, dict):
        raise Malformed("its tool_input is not an object")
    name, own = tool_names.of_host(own), own.lower()
    found = HookCall(name, arguments, "".join(_texts(event, "cwd")))
    if name == tool_names.SHELL:
        found = found._replace(script=_script(arguments), cwd=_under(found.cwd, "".join(_texts(arguments, "workdir"))))
    elif name in tool_names.LOCAL:
        found = found._replace(paths=tuple(_paths(own, name, arguments)))
    elif name == "web.fetch":
        found = found._replace(outside=True, urls=_urls(arguments))
    elif own == "execute_code":
        found = found._replace(paths=tuple(paths_in_code("".join(_texts(arguments, "code")))))
    elif own == "process":
        found = found._replace(script="".join(_texts(arguments, "data")))
    else:
        found = found._replace(outside=not _BOOKKEEPING.fullmatch(own))
    if len(found.paths) > _MOST or any(len(path) > _LONGEST_PATH or "\0" in path for path in (found.cwd, *found.paths)):
        raise Malformed("its paths are too many, too long or hold a NUL")
    return found


def paths_in_code(code: str) -> list[str]:
    """The string literals of a program that look like paths."""
    literals = dict.fromkeys(_LITERAL.findall(code))
    return [each for each in literals if re.search(r"[/.]", each) and "://" not in each][:_MOST]


def patched(patch: str) -> Iterator[str]:
    """Every path that a patch adds, changes, deletes, or moves from or to."""
    for line in patch.split("\n"):
        if header := _PATCHED.match(line.strip()):
            yield header[1].strip()
            if "->" in header[1]:
                yield from (each.strip() for each in header[1].split("->"))


def _paths(own: str, name: str, arguments: Mapping[str, object]) -> list[str]:
    paths = _texts(arguments, *_PATH_FIELDS)
    # Pi drops the @ with which a path is mentioned in chat.
    paths += [path[1:] for path in paths if path.startswith("@")]
    if own in ("apply_patch", "patch"):
        paths += patched("\n".join(_texts(arguments, "command", "patch", "input")))
    if own in _GLOB_FIELDS or own == "ls":
        field = "pattern" if arguments.get("target") == "files" else _GLOB_FIELDS.get(own, "")
        folder = paths[0] if paths else "."
        globs = [each for each in _texts(arguments, field) if not each.startswith("!")]
        return [folder, *paths[1:], *(_under(folder, each) for each in globs)]
    if not paths:
        raise Malformed(f"its {name} names no file")
    return paths


def _script(arguments: Mapping[str, object]) -> str:
    command = arguments.get("command", arguments.get("cmd"))
    if isinstance(command, list) and all(isinstance(word, str) for word in command):
        return " ".join("'" + word.replace("'", "'\\''") + "'" for word in command)
    if not isinstance(command, str):
        raise Malformed("its command is not text")
    return command


def _urls(arguments: Mapping[str, object]) -> tuple[str, ...]:
    many = arguments.get("urls") or []
    urls = [*_texts(arguments, "url"), *(many if isinstance(many, list) else [many])]
    if not 0 < len(urls) <= _MOST or not all(isinstance(url, str) for url in urls):
        raise Malformed("its address is not text")
    return tuple(urls)


def _texts(source: Mapping[str, object], *fields: str) -> list[str]:
    found = []
    for field in fields:
        value = source.get(field)
        if not isinstance(value, str | None):
            raise Malformed(f"its {field} is not text")
        found += [value] if value else []
    return found


def _under(folder: str, path: str) -> str:
    return path if not folder or path.startswith(("/", "~")) else f"{folder}/{path}"
