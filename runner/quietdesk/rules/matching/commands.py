"""Whether a command is one that a rule forbids."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from quietdesk.rules.matching import shell, tool_names
from quietdesk.rules.matching.shell import ShellCommand

_SHORT_FORMS = {"--force": "-f", "--recursive": "-r", "-R": "-r"}
_PLACEHOLDERS = ("*", "...")


def matches_script(rule: str, script: Sequence[ShellCommand]) -> bool:
    """Return whether a script runs what a rule names. A rule of several commands, as `curl | sh` is, needs them all."""
    return all(any(_matches(banned, command) for command in script) for banned in shell.commands(rule))


def matches_tool_call(rule: str, tool: str, args: Sequence[object]) -> bool:
    """Return whether calling a tool such as `cli.td.task_delete` with `args` runs what a rule names."""
    program, _, subcommand = tool_names.key(tool).removeprefix("cli.").rpartition(".")
    called = _split_compound_words(ShellCommand([program, subcommand, *map(str, args)], [], []))
    return all(_matches(_split_compound_words(banned), called) for banned in shell.commands(rule))


def _split_compound_words(command: ShellCommand) -> ShellCommand:
    """Split `task_delete` and `task-delete` in two, since a tool's name does not tell `-`, `_` and space apart."""
    words = [command.program.replace("-", "_")]
    for word in command.words[1:]:
        if word.startswith("-"):
            words.append(word)
        else:
            words += re.split(r"[-_:]", word)
    return command._replace(words=words)


def _matches(banned: ShellCommand, command: ShellCommand) -> bool:
    """Return whether `command` has the program and the options of `banned`, and its operands in the same order."""
    if not fnmatchcase(command.program, banned.program):
        return False
    banned_options = _options(banned)
    if not banned_options <= _options(command):
        return False
    operands = _operands(banned)
    words = [word.casefold() for word in command.words[1:]]
    names_a_subcommand = bool(operands) and operands[0].isalpha() and not banned_options
    if names_a_subcommand and operands[0] not in _possible_subcommands(words):
        return False
    return _occur_in_order(operands, words)


def _operands(banned: ShellCommand) -> list[str]:
    return [word.casefold() for word in banned.words[1:] if not word.startswith("-") and word not in _PLACEHOLDERS]


def _occur_in_order(patterns: list[str], words: list[str]) -> bool:
    remaining = iter(words)  # Each search goes on where the last one stopped.
    return all(any(fnmatchcase(word, pattern) for word in remaining) for pattern in patterns)


def _possible_subcommands(words: list[str]) -> list[str]:
    """Return the words that may be the subcommand: `push` in `git -C x push`, but not in `git stash push`."""
    previous = ""
    for index, word in enumerate(words):
        may_be_a_value = previous.startswith("-") and "=" not in previous
        if not word.startswith("-") and not may_be_a_value:
            return words[: index + 1]
        previous = word
    return words


def _options(command: ShellCommand) -> set[str]:
    """Return a command's options in a form in which `-rf`, `-fr` and `-r --force` are alike."""
    options = set()
    for word in command.words[1:]:
        if word.startswith("--"):
            options |= {word, word.partition("=")[0]}
        elif word.startswith("-"):
            options |= {f"-{letter}" for letter in word[1:]}
    return {_SHORT_FORMS.get(option, option) for option in options}
