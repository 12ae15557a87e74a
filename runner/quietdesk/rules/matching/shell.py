"""The simple commands in shell text, as far as reading can tell. Text can always be disguised from this."""

import re
from typing import NamedTuple

_DEEPEST = 8
_MOST_WORDS = 20_000
_TOKEN = re.compile(
    r"(?P<gap>(?:[ \t\r]|\\\n)++|#[^\n]*+)|(?P<redirect>\d{0,2}(?:<<<|<<-?|>>|>\||[<>]&?)(?!\()|&>>?)"
    r"|(?P<end>[;&|()`\n<>])"
    r"|(?P<word>(?:'[^']*+'?|\"(?:\\.|[^\"])*+\"?|\\.?|[^ \t\r\n;&|()`<>])++)",
    re.DOTALL,
)
_QUOTED = re.compile(r"\$?'([^']*+)'?|\"((?:\\.|[^\"])*+)\"?|\\(.)", re.DOTALL)
_SUBSTITUTION = re.compile(r"(?<!\\)(?:\$\(([^)]*+)|`([^`]*+)`?)")
_SHELLS = {"sh", "bash", "zsh", "dash", "ksh", "fish"}
_KEYWORDS = {"if", "then", "else", "elif", "while", "until", "do", "!", "{"}
_WRAPPERS = {"env", "sudo", "doas", "command", "builtin", "exec", "time", "nohup", "nice", "timeout", "xargs"}
_WRAPPERS |= {"stdbuf", "setsid", "watch", "npx", "uvx"}


class TooComplex(ValueError):
    """A script is too long or too deeply nested to be checked."""


class ShellCommand(NamedTuple):
    words: list[str]
    inputs: list[str]
    """What is redirected into it."""
    outputs: list[str]
    """Where its output is redirected to."""

    @property
    def program(self) -> str:
        """The first word, without its folder and in lower case."""
        if not self.words:
            return ""
        return self.words[0].rpartition("/")[2].casefold()


def is_command(text: str) -> bool:
    """Return whether a rule's text could be matched. Redirections and placeholders such as `<branch>` cannot."""
    try:
        parsed = commands(text)
    except TooComplex:
        return False
    if any(command.inputs or command.outputs for command in parsed):
        return False
    return bool(parsed) and all(re.match(r"\w", command.program) for command in parsed)


def commands(script: str, depth: int = 0) -> list[ShellCommand]:
    """Return a script's commands in order, with those that `sudo`, `bash -c`, `$(...)` and the like would run."""
    _check_depth(depth)
    return _ScriptParser(script, depth).parse()


def _check_depth(depth: int) -> None:
    if depth > _DEEPEST:
        raise TooComplex("its shells are nested too deeply")


class _ScriptParser:
    """Reads one script, a token at a time."""

    def __init__(self, script: str, depth: int) -> None:
        self._script = script + "\n"
        self._depth = depth
        self._position = 0
        self._finished: list[ShellCommand] = []
        self._current = ShellCommand([], [], [])
        self._redirect = ""
        """The operator that the next word belongs to."""
        self._here_documents: list[tuple[str, ShellCommand]] = []
        """The end mark of each here-document that begins on the next line, with the command that reads it."""

    def parse(self) -> list[ShellCommand]:
        tokens = 0
        while token := _TOKEN.match(self._script, self._position):
            self._position = token.end()
            tokens += 1
            if tokens + len(self._finished) > 2 * _MOST_WORDS:
                raise TooComplex("it has too many words")
            if token.lastgroup == "redirect":
                self._redirect = token[0].lstrip("0123456789")
            elif token.lastgroup == "word":
                self._add_word(token[0])
            elif token.lastgroup == "end":
                self._end_command()
                if token[0] == "\n":
                    self._read_here_documents()
        self._end_command()
        return self._finished

    def _add_word(self, text: str) -> None:
        self._finished += _quoted_substitutions(text, self._depth)
        word = _unquoted(text)
        if self._redirect in ("<<", "<<-"):
            self._here_documents.append((word, self._current))
        elif ">" in self._redirect:
            self._current.outputs.append(word)
        elif self._redirect:
            self._current.inputs.append(word)
        else:
            self._current.words.append(word)
        self._redirect = ""

    def _end_command(self) -> None:
        self._finished += _with_inner_commands(self._current, self._depth)
        self._current = ShellCommand([], [], [])
        self._redirect = ""

    def _read_here_documents(self) -> None:
        """Pass over the here-documents that begin here. One that a shell reads is a script too."""
        for end_mark, reader in self._here_documents:
            body, self._position = _here_document(self._script, self._position, end_mark)
            if reader.program in _SHELLS:
                self._finished += commands(body, self._depth + 1)
        self._here_documents.clear()


def _quoted_substitutions(word: str, depth: int) -> list[ShellCommand]:
    """Return the commands that `$(...)` and backticks run inside the double quotes of a word."""
    substituted = []
    for quoted in _QUOTED.finditer(word):
        for substitution in _SUBSTITUTION.finditer(quoted[2] or ""):
            substituted += commands(substitution[1] or substitution[2] or "", depth + 1)
    return substituted


def _unquoted(word: str) -> str:
    return _QUOTED.sub(lambda quoted: quoted[1] or quoted[2] or quoted[3] or "", word).replace("\\\n", "")


def _here_document(script: str, start: int, end_mark: str) -> tuple[str, int]:
    """Return the text of the here-document at `start`, and the position at which the script goes on."""
    line_start = start
    while (line_end := script.find("\n", line_start)) >= 0:
        if script[line_start:line_end].strip() == end_mark:
            return script[start:line_start], line_end + 1
        line_start = line_end + 1
    return script[start:], len(script)


def _with_inner_commands(command: ShellCommand, depth: int) -> list[ShellCommand]:
    """Return a command, followed by those that it runs if it is `eval`, a shell, `find` or a wrapper."""
    _check_depth(depth)
    command = command._replace(words=_from_program(command.words))
    if not (command.words or command.inputs or command.outputs):
        return []
    arguments = command.words[1:]
    if command.program == "eval":
        return [command, *commands(" ".join(arguments), depth + 1)]
    if command.program in _SHELLS and (flag := _script_flag(arguments)) is not None:
        script = next((word for word in arguments[flag:] if not word.startswith("-")), "")
        up_to_flag = command._replace(words=command.words[: flag + 2])
        return [up_to_flag, *commands(script, depth + 1)]
    inner = []
    for start in _inner_command_starts(command.program, arguments):
        inner += _with_inner_commands(ShellCommand(arguments[start:], [], []), depth + 1)
    return [command, *inner]


def _from_program(words: list[str]) -> list[str]:
    """Return `words` without the keywords and assignments that come before the program."""
    for index, word in enumerate(words):
        if word not in _KEYWORDS and not re.match(r"\w+=", word):
            return words[index:]
    return []


def _script_flag(arguments: list[str]) -> int | None:
    """Return the index of a shell's `-c`, which may be joined with other options."""
    for index, word in enumerate(arguments):
        if re.fullmatch(r"-[a-z]{0,4}c[a-z]{0,4}", word):
            return index
    return None


def _inner_command_starts(program: str, arguments: list[str]) -> list[int]:
    """Return the indexes at which a command that `program` runs may start."""
    if program == "find":
        return [index + 1 for index, word in enumerate(arguments) if word in ("-exec", "-execdir", "-ok")][:4]
    if program not in _WRAPPERS and program not in _SHELLS:
        return []
    starts = []
    for index, word in enumerate(arguments):
        if re.match(r"-|\d|\w+=", word):
            continue
        starts.append(index)
        # A word after an option is either that option's value or the command.
        follows_an_option = index > 0 and arguments[index - 1].startswith("-")
        if not follows_an_option or len(starts) == 3:
            break
    return starts
