"""The answers that every checkpoint gives. Each is the sentence of a denial, or None to allow."""

from collections.abc import Collection, Iterator, Mapping
from fnmatch import fnmatchcase

from quietdesk.base.text import clip, code
from quietdesk.rules.boundaries import Allowlist, Rules
from quietdesk.rules.matching import commands, domains, globs, phrases, tool_names


def for_path(rules: Rules, path: str) -> str | None:
    """`path` is relative to the desk."""
    return next((ban.entry.denial() for ban in rules.banned("path") if globs.covers(ban.term, path)), None)


def for_url(rules: Rules, url: str) -> str | None:
    """Ask again for every redirect."""
    return next(_by_domain(rules, url), None) or next(_by_phrase(rules, url), None)


def for_name(rules: Rules, name: str, *, write: bool) -> str | None:
    """Whether a tool is denied whatever its arguments."""
    # A rule that names a tool without its server is `*.name`. A host's own tool has no server.
    known_as = name if "." in tool_names.canonical(name) else f"host.{name}"
    for ban in rules.banned("tool") + (rules.banned("write") if write else []):
        if tool_names.matches(ban.term, name) or tool_names.matches(ban.term, known_as):
            return ban.entry.denial()
    for allowed in _applying(rules.allowed("writes") if write else [], name):
        if not any(tool_names.matches(item, name) for item in allowed.items):
            return f"{allowed.entry.denial()} {code(tool_names.canonical(name))} is not among the allowed writes."
    return None


def lists_as_write(rules: Rules, name: str) -> bool:
    """Return whether Allowed writes names this tool, and not merely its system."""
    return any(tool_names.singles_out(item, name) for allowed in rules.allowed("writes") for item in allowed.items)


def for_tool(
    rules: Rules, name: str, arguments: Mapping[str, object], *, write: bool, fixed: Collection[str] = ()
) -> str | None:
    """For a call to an outside system. `fixed` are fields that can have only one value, and so need no listing."""
    return for_name(rules, name, write=write) or next(_by_arguments(rules, name, arguments, fixed), None)


def _by_arguments(rules: Rules, name: str, arguments: Mapping[str, object], fixed: Collection[str]) -> Iterator[str]:
    if tool_names.matches("cli", name):
        args = arguments.get("args")
        for ban in rules.banned("command"):
            if commands.is_tool_call(ban.term, name, args if isinstance(args, list | tuple) else ()):
                yield ban.entry.denial()
    if tool_names.key(name) == "web.fetch":
        yield from _by_domain(rules, str(arguments.get("url")))
    yield from _by_phrase(rules, dict(arguments))
    for allowed in _applying(rules.allowed("fields"), name):
        for field in arguments:
            if field not in allowed.items and field not in fixed:
                yield f"{allowed.entry.denial()} The field {code(clip(field, 80))} is not allowed."
        for field in allowed.required:
            if arguments.get(field) in (None, ""):
                yield f"{allowed.entry.denial()} The field {code(field)} is missing."
    for allowed in _applying(rules.allowed("values"), name):
        value = _field(arguments, allowed.field)
        if not all(
            _is_among(each, allowed.items) for each in (value if isinstance(value, list) and value else [value])
        ):
            yield f"{allowed.entry.denial()} The field {code(allowed.field)} is missing or has another value."


def _by_phrase(rules: Rules, arguments: object) -> Iterator[str]:
    text = phrases.searchable(arguments) if rules.bans_phrases else ""
    for ban in rules.banned("phrase"):
        if text is None:
            yield f"{ban.entry.denial()} The call is too large or too deeply nested to be checked."
        elif phrases.holds(text, ban.term):
            yield ban.entry.denial()


def _by_domain(rules: Rules, url: str) -> Iterator[str]:
    host = domains.host(url)
    unclear = "The address is not a plain http or https one."
    for ban in rules.banned("domain"):
        if host is None:
            yield f"{ban.entry.denial()} {unclear}"
        elif domains.covers(f"*.{ban.term.removeprefix('*.')}", host):
            yield ban.entry.denial()
    for allowed in rules.allowed("domains"):
        if host is None:
            yield f"{allowed.entry.denial()} {unclear}"
        elif not any(domains.covers(item, host) for item in allowed.items):
            yield f"{allowed.entry.denial()} {code(host)} is not among the allowed domains."


def _applying(lists: list[Allowlist], name: str) -> list[Allowlist]:
    return [each for each in lists if tool_names.matches(each.tools, name)]


def _field(arguments: Mapping[str, object], field: str) -> object:
    """`message.channel` reaches into a nested object."""
    value: object = arguments
    for step in field.split("."):
        value = value.get(step) if isinstance(value, Mapping) else None
    return value


def _is_among(value: object, allowed: tuple[str, ...]) -> bool:
    if not isinstance(value, str | int | float):
        return False
    text = str(value).casefold()
    # `*@example.org` must not let in a list of addresses that merely ends with one.
    is_single = not any(char.isspace() or char in ",;<>" for char in text)
    return any(
        text == item.casefold() or ("*" in item and is_single and fnmatchcase(text, item.casefold()))
        for item in allowed
    )
