"""Whether a command is one that a rule forbids."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from quietdesk.rules.matching import shell, tool_names
from quietdesk.rules.matching.shell import ShellCommand

_SAME = {"--force": "-f", "--recursive": "-r", "-R": "-r"}


def runs(rule: str, script: Sequence[ShellCommand]) -> bool:
    """A rule of several commands, such as `curl | sh`, needs them all."""
    return all(any(_is(wanted, command) for command in script) for wanted in shell.commands(rule))


def is_tool_call(rule: str, tool: str, args: Sequence[object]) -> bool:
    """Whether `cli.td.task_delete` with `args` is the command. A tool's name does not tell `-`, `_` and space apart."""
    program, _, subcommand = tool_names.key(tool).removeprefix("cli.").rpartition(".")
    called = _split(ShellCommand([program, subcommand, *map(str, args)], [], []))
    return all(_is(_split(wanted), called) for wanted in shell.commands(rule))


def _split(command: ShellCommand) -> ShellCommand:
    parts = [[word] if word.startswith("-") else re.split(r"[-_:]", word) for word in command.words[1:]]
    return command._replace(words=[command.program.replace("-", "_"), *(part for each in parts for part in each)])


def _is(wanted: ShellCommand, command: ShellCommand) -> bool:
    if not fnmatchcase(command.program, wanted.program) or not _options(wanted) <= _options(command):
        return False
    operands = [word.casefold() for word in wanted.words[1:] if not word.startswith("-") and word not in ("*", "...")]
    words = [word.casefold() for word in command.words[1:]]
    if operands and operands[0].isalpha() and not _options(wanted) and operands[0] not in _subcommands(words):
        return False
    rest = iter(words)
    return all(any(fnmatchcase(word, operand) for word in rest) for operand in operands)


def _subcommands(words: list[str]) -> list[str]:
    """The words that may be the subcommand: `push` in `git -C x push`, but not in `git stash push`."""
    for at, word in enumerate(words):
        may_be_a_value = at and words[at - 1].startswith("-") and "=" not in words[at - 1]
        if not word.startswith("-") and not may_be_a_value:
            return words[: at + 1]
    return words


def _options(command: ShellCommand) -> set[str]:
    """`-rf`, `-fr` and `-r --force` are alike."""
    found = set()
    for word in command.words[1:]:
        if word.startswith("--"):
            found |= {word, word.partition("=")[0]}
        elif word.startswith("-"):
            found |= {f"-{outgoing}" for outgoing in word[1:]}
    return {_SAME.get(option, option) for option in found}
