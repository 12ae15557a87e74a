"""A pre-tool hook event of Claude Code, Codex, Pi or Hermes, in one vocabulary."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from quietdesk.rules.matching import tool_names

_LONGEST_PATH = 4096
_MOST_PATHS = 1000
_MOST_URLS = 1000
_PATH_FIELDS = ("file_path", "notebook_path", "path")
_GLOB_FIELDS = {"glob": "pattern", "find": "pattern", "grep": "glob", "search_files": "file_glob"}
_PATCH_HEADER = re.compile(r"\*\*\*\s*(?:(?:Add|Update|Delete|Move)\s+File|Move\s+to):(.*)", re.IGNORECASE)
_STRING_LITERAL = re.compile(r"[\"']([^\"'\s]{1,300})[\"']")
# These tools plan, ask or delegate. Each call that a delegate makes is hooked by itself.
_BOOKKEEPING = re.compile(
    r"todo(?:write|read)?|task(?:create|get|list|update|output|stop)?|agent|skill|toolsearch|structuredoutput"
    r"|(?:enter|exit)planmode|askuserquestion|bashoutput|killshell|update_plan|memory|clarify|delegate_task"
    r"|session_search|skills_list|skill_view|skill_manage|(?:read|close)_terminal|process|execute_code"
)


class MalformedEvent(ValueError):
    """An event cannot be checked. The message completes a sentence that ends in "because"."""


class HookCall(NamedTuple):
    """A tool call, with what the rules look at drawn out of its arguments."""

    name: str
    arguments: Mapping[str, object]
    cwd: str
    is_outside: bool = False
    """Whether it reaches an outside system."""
    paths: tuple[str, ...] = ()
    script: str = ""
    urls: tuple[str, ...] = ()


def parse(event: object) -> HookCall:
    """Return the call that a decoded event announces, or raise MalformedEvent."""
    if not isinstance(event, dict):
        raise MalformedEvent("it is not a JSON object")
    host_name = event.get("tool_name", event.get("toolName"))
    if not isinstance(host_name, str) or not re.fullmatch(r"\S{1,300}", host_name):
        raise MalformedEvent("it names no tool")
    arguments = event.get("tool_input", event.get("input"))
    if not isinstance(arguments, dict):
        raise MalformedEvent("its tool_input is not an object")
    bare_call = HookCall(tool_names.from_host(host_name), arguments, _text(event, "cwd"))
    call = _with_details(bare_call, host_name.lower())
    if len(call.paths) > _MOST_PATHS or not all(map(_is_checkable, (call.cwd, *call.paths))):
        raise MalformedEvent("its paths are too many, too long or hold a NUL")
    return call


def _is_checkable(path: str) -> bool:
    return len(path) <= _LONGEST_PATH and "\0" not in path


def _with_details(call: HookCall, host_name: str) -> HookCall:
    """Fill in the script, paths or addresses of a call. `host_name` is the host's name for the tool, in lower case."""
    arguments = call.arguments
    if call.name == tool_names.SHELL:
        return call._replace(script=_script(arguments), cwd=_joined(call.cwd, _text(arguments, "workdir")))
    if call.name in tool_names.LOCAL:
        return call._replace(paths=tuple(_file_paths(call, host_name)))
    if call.name == "web.fetch":
        return call._replace(is_outside=True, urls=_urls(arguments))
    if host_name == "execute_code":
        return call._replace(paths=tuple(paths_in_code(_text(arguments, "code"))))
    if host_name == "process":
        return call._replace(script=_text(arguments, "data"))
    return call._replace(is_outside=not _BOOKKEEPING.fullmatch(host_name))


def paths_in_code(code: str) -> list[str]:
    """Return the string literals of a program that look like paths."""
    literals = dict.fromkeys(_STRING_LITERAL.findall(code))
    paths = [literal for literal in literals if re.search(r"[/.]", literal) and "://" not in literal]
    return paths[:_MOST_PATHS]


def _paths_in_patch(patch: str) -> Iterator[str]:
    """Yield every path that a patch adds, changes, deletes, or moves from or to."""
    for line in patch.split("\n"):
        if header := _PATCH_HEADER.match(line.strip()):
            yield header[1].strip()
            if "->" in header[1]:
                yield from map(str.strip, header[1].split("->"))


def _file_paths(call: HookCall, host_name: str) -> list[str]:
    """Return the paths that a call of a host's own file tool names."""
    paths = _texts(call.arguments, *_PATH_FIELDS)
    # Pi drops the @ with which a path is mentioned in chat.
    paths += [path[1:] for path in paths if path.startswith("@")]
    if host_name in ("apply_patch", "patch"):
        paths += _paths_in_patch("\n".join(_texts(call.arguments, "command", "patch", "input")))
    if host_name in _GLOB_FIELDS or host_name == "ls":
        folders = paths or ["."]
        return folders + _searched_globs(call.arguments, host_name, folders[0])
    if not paths:
        raise MalformedEvent(f"its {call.name} names no file")
    return paths


def _searched_globs(arguments: Mapping[str, object], host_name: str, folder: str) -> list[str]:
    """Return the globs that a search in `folder` is limited to."""
    field = _GLOB_FIELDS.get(host_name, "")
    if arguments.get("target") == "files":
        field = "pattern"
    return [_joined(folder, glob) for glob in _texts(arguments, field) if not glob.startswith("!")]


def _script(arguments: Mapping[str, object]) -> str:
    """Return a shell tool's command as shell text. A list of words is quoted."""
    command = arguments.get("command", arguments.get("cmd"))
    if isinstance(command, list) and all(isinstance(word, str) for word in command):
        return " ".join("'" + word.replace("'", "'\\''") + "'" for word in command)
    if not isinstance(command, str):
        raise MalformedEvent("its command is not text")
    return command


def _urls(arguments: Mapping[str, object]) -> tuple[str, ...]:
    listed = arguments.get("urls") or []
    more = listed if isinstance(listed, list) else [listed]
    urls = [*_texts(arguments, "url"), *more]
    if not 0 < len(urls) <= _MOST_URLS or not all(isinstance(url, str) for url in urls):
        raise MalformedEvent("its address is not text")
    return tuple(urls)


def _text(source: Mapping[str, object], field: str) -> str:
    """Return a field that must be text, or "" if it is missing."""
    value = source.get(field)
    if not isinstance(value, str | None):
        raise MalformedEvent(f"its {field} is not text")
    return value or ""


def _texts(source: Mapping[str, object], *fields: str) -> list[str]:
    """Return the values of those `fields` that are filled in."""
    values = [_text(source, field) for field in fields]
    return [value for value in values if value]


def _joined(folder: str, path: str) -> str:
    if not folder or path.startswith(("/", "~")):
        return path
    return f"{folder}/{path}"
