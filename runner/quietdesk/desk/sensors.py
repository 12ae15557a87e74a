"""SENSORS.json: what a role watches. A sensor's options are its entry's keys, checked, without the name."""

import json
import re
import shlex
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from itertools import takewhile
from typing import Any

from quietdesk.base.errors import DeskError, Problem
from quietdesk.base.text import one_line, plain
from quietdesk.desk.tool_grants import RUNNERS_OWN
from quietdesk.model.sensors import Sensor
from quietdesk.rules.matching import globs

VARIABLE = re.compile(r"\$\{([^}:]*)(?::-([^}]*))?\}")
DOTTED = re.compile(r"[\w@$-]+(\.[\w@$-]+)*")
_EXAMPLE = 'Write a list such as [{"name": "issues", "github": "issues"}].'
_KINDS = {
    "mcp": ("tool", "args", "summarise", "items", "id"),
    "github": ("repo", "state", "labels", "branch", "days"),
    "json": ("items", "id", "headers"),
    "page": ("headers",),
    "feed": ("headers",),
    "mail": (),
    "calendar": (),
    "command": ("items", "id"),
    "files": (),
}
_GITHUB = {
    "issues": ("github.list_issues", ("state", "labels")),
    "pulls": ("github.list_pulls", ("state", "labels")),
    "commits": ("github.get_file", ("branch", "days")),
}
_SEARCH = {"unread": bool} | dict.fromkeys(("words", "from", "to", "subject", "since", "before", "folder"), str)
_MAY_HOLD_SECRETS = ("json", "page", "feed", "headers", "args")


class _Object(dict[str, Any]):
    """Remembers a key that was set twice, so that only its own entry is refused."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        self.repeated = [key for key, times in Counter(key for key, _ in pairs).items() if times > 1]


def parse(file: str, text: str) -> tuple[tuple[Sensor, ...], tuple[Problem, ...]]:
    sensors: dict[str, Sensor] = {}
    problems = []
    for line, entry in _entries(file, text.removeprefix("\ufeff")):
        name = entry.get("name") if isinstance(entry, dict) else None
        who = f'The sensor "{one_line(name, 80)}"' if isinstance(name, str) and name else "This sensor"
        try:
            sensor = _sensor(file, line, entry)
            if sensor.name.casefold() in sensors:
                raise DeskError("has the name of an earlier one.", "Rename it.")
        except DeskError as error:
            problems.append(Problem(file, line, "error", f"{who} {error.message}"))
            continue
        sensors[sensor.name.casefold()] = sensor
        if "cacheMs" in entry:
            message = f'{who} sets "cacheMs", which has no effect: a sensor is read afresh each time.'
            problems.append(Problem(file, line, "warning", message))
    return tuple(sensors.values()), tuple(problems)


def tool_of(sensor: Sensor) -> str | None:
    """What TOOLS.md must offer. Only it knows where a subcommand ends, so a command's tool has every leading word."""
    options = sensor.options
    if sensor.kind == "mcp":
        return f"mcp.{options['mcp']}.{options['tool']}"
    if sensor.kind == "github":
        return _GITHUB[options["github"]][0]
    if sensor.kind == "command":
        program, *rest = shlex.split(options["command"])
        return f"cli.{program}.{'_'.join(takewhile(_is_word, rest))}"
    return {"mail": "mail.search", "calendar": "calendar.events"}.get(sensor.kind)


def _entries(file: str, text: str) -> Iterator[tuple[int, Any]]:
    decoder = json.JSONDecoder(object_pairs_hook=_Object)
    try:
        try:
            whole = decoder.decode(text if text.strip() else "[]")
        except json.JSONDecodeError:
            whole = decoder.decode(text := plain(text))
    except json.JSONDecodeError as error:
        fix = "Use straight double quotes, with no comments and no comma after a last item."
        raise DeskError(f"This is not valid JSON: {error.msg}.", fix, file=file, line=error.lineno) from None
    except (RecursionError, ValueError):
        raise DeskError("A value is too long or nested too deeply.", _EXAMPLE, file=file) from None
    if not isinstance(whole, list):
        raise DeskError("This is not a list of sensors.", _EXAMPLE, file=file)
    at, counted, line = text.find("[") + 1, 0, 1
    for entry in whole:
        while text[at] in ", \t\r\n":
            at += 1
        line, counted = line + text.count("\n", counted, at), at
        yield line, entry
        at = decoder.raw_decode(text, at)[1]


def _sensor(file: str, line: int, entry: object) -> Sensor:
    if not isinstance(entry, _Object):
        raise DeskError("is not written in braces.", _EXAMPLE)
    if entry.repeated:
        raise DeskError(f'sets "{one_line(entry.repeated[0], 80)}" twice.', "Keep one of them.")
    options = {key: _tidied(key, value) for key, value in entry.items() if value is not None}
    name = options.pop("name", None)
    if not (isinstance(name, str) and re.fullmatch(r"\w[\w.-]{0,79}", name)):
        raise DeskError('needs a "name" of up to 80 letters, digits, dots, hyphens and underscores.')
    kinds = [kind for kind in _KINDS if kind in options]
    if len(kinds) != 1:
        raise DeskError("must watch exactly one thing.", f"Give it one of: {', '.join(_KINDS)}.")
    (kind,) = kinds
    _check(kind, options[kind])
    own = ("repo", *_GITHUB[options[kind]][1]) if kind == "github" else _KINDS[kind]
    known = (kind, *own, *(() if kind == "files" else ("ignore", "watch")))
    for key in ("labels", "ignore", "watch"):
        if isinstance(options.get(key), str):
            options[key] = [options[key]]
    options = {key: value for key, value in options.items() if key not in ("cacheMs", "description")}
    for key, value in options.items():
        if key not in known:
            raise DeskError(f'has no use for "{one_line(key, 80)}".', f"Its keys are: name, {', '.join(known)}.")
        _check(key, value)
    if kind == "mcp":
        _check("tool", options.get("tool"))
    return Sensor(name, kind, file, line, options, _variables(options))


def _tidied(key: str, value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return value.strip().lower() if key in ("github", "state") else value.strip()


def _variables(options: Mapping[str, Any]) -> dict[str, bool]:
    variables: dict[str, bool] = {}
    for key, value in options.items():
        for found in VARIABLE.finditer(json.dumps(value)):
            if key not in _MAY_HOLD_SECRETS:
                raise DeskError(f'has a variable in "{key}".', 'Those work only in an address, "headers" and "args".')
            if RUNNERS_OWN.fullmatch(found[1].upper()) or not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", found[1]):
                fix = "Give it a secret of its own, named like STATUS_API_TOKEN."
                raise DeskError(f'cannot be given "{one_line(found[1], 80)}".', fix)
            variables[found[1]] = variables.get(found[1], False) or found[2] is None
    return variables


def _check(key: str, value: object) -> None:
    fits, wanted = _VALUES[key]
    if not fits(value):
        raise DeskError(f'has no usable value for "{key}".', f"Write {wanted}.")


def _like(pattern: str) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, str) and bool(re.fullmatch(pattern, value))


_is_word = _like(r"\w[\w:-]*")
_is_text = _like(r".*\S.*")


def _are_texts(value: Any) -> bool:
    return isinstance(value, list) and all(map(_is_text, value))


def _are_headers(value: Any) -> bool:
    return isinstance(value, dict) and all(_is_word(key) and _like(r"[ -~]*")(text) for key, text in value.items())


def _is_search(value: Any) -> bool:
    return isinstance(value, dict) and all(type(each) is _SEARCH.get(key) for key, each in value.items())


def _is_path(value: Any) -> bool:
    if not isinstance(value, str):
        return False
    if DOTTED.fullmatch(value):
        return True
    import jmespath

    try:
        jmespath.compile(value)
    except (ValueError, RecursionError):
        return False
    return True


def _is_command(value: Any) -> bool:
    if not isinstance(value, str):
        return False
    try:
        words = shlex.split(value)
    except ValueError:
        return False
    unquoted = re.sub(r""""[^"]*"|'[^']*'""", "", value)
    return len(words) > 1 and all(map(_is_word, words[:2])) and not re.search(r"[|;&<>`\n]|\$\(", unquoted)


_ADDRESS = (_like(r"(?i:https?://)[^\s/]\S*|\$\{\S+"), "an address that starts with https:// or http://")
_PATH = (_is_path, 'a field such as "data.issues", or a JMESPath expression')
_FIELDS = (_are_texts, 'a list such as ["title", "state"]')
_VALUES: Mapping[str, tuple[Callable[[Any], bool], str]] = {
    "mcp": (_like(r"[\w-]+"), "the name of a server in assistant/mcp.json"),
    "tool": (_like(r"[\w./-]+"), 'the name of one of the server\'s tools, such as "list_issues"'),
    "args": (lambda value: isinstance(value, dict), 'the tool\'s arguments, such as {"state": "Triage"}'),
    "summarise": (_is_path, '"identity", "count", "first" or a field such as "data.issues"'),
    "github": (_like("|".join(_GITHUB)), '"issues", "pulls" or "commits"'),
    "repo": (_like(r"[\w-]+/[\w.-]+"), 'it as "owner/name"'),
    "state": (_like("open|closed|all"), '"open", "closed" or "all"'),
    "labels": (_are_texts, 'a list such as ["bug"]'),
    "branch": (_like(r"\S+"), "the name of a branch"),
    "days": (lambda value: type(value) is int and 1 <= value <= 365, "a number from 1 to 365, without quotes"),
    "json": _ADDRESS,
    "page": _ADDRESS,
    "feed": _ADDRESS,
    "headers": (_are_headers, 'them like {"Authorization": "Bearer ${STATUS_API_TOKEN}"}'),
    "items": _PATH,
    "id": _PATH,
    "mail": (_is_search, f'a search such as {{"unread": true}}, with any of: {", ".join(_SEARCH)}'),
    "calendar": (lambda value: type(value) is int and 0 <= value <= 365, "the days ahead, 0 to 365, without quotes"),
    "command": (_is_command, 'a program and its subcommand, such as "td today". There is no shell, so no | ; & or >'),
    "files": (lambda value: _is_text(value) and bool(globs.pattern(value)), 'a pattern such as "inbox/*.md"'),
    "ignore": _FIELDS,
    "watch": _FIELDS,
}
