"""An action as a Markdown file that the owner can edit before merging. The file alone performs nothing."""

import json
import re

from quietdesk.base.errors import DeskError
from quietdesk.base.text import plain
from quietdesk.model.action import Action, capped, texts
from quietdesk.model.tools import Arguments

_HINT = "<!-- Edit the values before merging, and your version is performed. Delete the file to leave this out. -->"
_FIELD = re.compile(r'[-*] (?P<key>"(?:[^"\\]|\\.)*"|[^:\s]+):\s*(?P<value>.*)')
_LONG = 80


def path(folder: str, run: str, number: int, action: Action) -> str:
    return f"{folder}/actions/{run}/{number:03}-{re.sub(r'[^A-Za-z0-9]+', '-', action.tool)}.md"


def prose_field(arguments: Arguments) -> str | None:
    """The argument that is a text to be read, such as a draft's body."""
    strings = {key: value for key, value in arguments.items() if isinstance(value, str) and re.fullmatch(r"\w+", key)}
    long = [key for key, value in strings.items() if key == "body" or "\n" in value or len(value) > _LONG]
    return max(long, key=lambda key: (key == "body", len(strings[key])), default=None)


def render(action: Action) -> str:
    prose = prose_field(action.arguments)
    fields = [f"- {_key(key)}: {_value(value)}" for key, value in action.arguments.items() if key != prose]
    ending = [f"## {prose}", action.arguments[prose]] if prose else []
    return "\n\n".join(filter(None, [f"# {action.tool}", _HINT, "\n".join(fields), *ending])) + "\n"


def edited(action: Action, file: str, text: str) -> Action:
    """`action` with the arguments that `text` now gives."""
    if text == render(action).replace("\r\n", "\n").replace("\r", "\n"):
        return action
    head, *prose = re.split(r"(?m)^## +(\w+) *$", text, maxsplit=1)
    arguments: Arguments = {}
    for number, line in enumerate(map(str.strip, head.split("\n")), 1):
        try:
            if found := _FIELD.fullmatch(line):
                key = json.loads(found["key"]) if found["key"].startswith('"') else found["key"]
                if key in arguments or key in prose[:1]:
                    raise ValueError(f'"{key}" is given twice.')
                arguments[key] = _parsed(found["value"], action.arguments.get(key))
            elif line not in ("", _HINT, f"# {action.tool}"):
                raise ValueError('This line is not of the form "- name: value", and the tool cannot be changed.')
        except (ValueError, RecursionError) as error:
            raise DeskError(str(error), file=file, line=number) from None
    arguments |= {prose[0]: _prose(prose[1], action.arguments.get(prose[0]))} if prose else {}
    try:
        json.dumps(capped(arguments), ensure_ascii=False).encode()
    except ValueError as error:
        raise DeskError(str(error), file=file) from None
    if action.tool.startswith("github.") and "repo" in action.arguments and "repo" not in arguments:
        raise DeskError('The line "- repo: owner/name" is missing, so this has no target.', file=file)
    # If the owner has pointed it at something else, what the run saw and said of its target no longer applies.
    field, seen = prose_field(action.arguments), action.target_snapshot
    gone = set(texts({key: value for key, value in action.arguments.items() if key != field})) - set(texts(arguments))
    moved = seen is not None and any(
        text.endswith(seen.about) if seen.about else text in texts(seen.arguments) for text in gone
    )
    return Action(
        tool=action.tool,
        arguments=arguments,
        about="" if gone else action.about,
        target_snapshot=None if moved else seen,
    )


def _prose(text: str, before: object) -> object:
    return before if isinstance(before, str) and before.strip() == text.strip() else text.strip("\n")


def _key(key: str) -> str:
    return key if re.fullmatch(r"[\w.-]+", key) else json.dumps(key)


def _value(value: object) -> str:
    if isinstance(value, str) and value.isprintable() and value == value.strip() and value[:1] not in ("", '"'):
        return value
    return json.dumps(value, ensure_ascii=not json.dumps(value, ensure_ascii=False).isprintable())


def _parsed(text: str, before: object) -> object:
    """What was text stays text, so that an id such as 007 does not turn into a number."""
    if isinstance(before, str) and not text.startswith('"'):
        return text
    for candidate in (text, plain(text)):
        try:
            return json.loads(candidate)
        except ValueError:
            continue
    if before is None or isinstance(before, str):
        return text
    raise ValueError(f"The value must keep its form, which was {json.dumps(before)[:80]}.")
