"""The simple commands in shell text, as far as reading can tell. Text can always be disguised from this."""

import re
from typing import NamedTuple

_DEEPEST, _MOST_WORDS = 8, 20_000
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
    pass


class ShellCommand(NamedTuple):
    words: list[str]
    inputs: list[str]
    outputs: list[str]

    @property
    def program(self) -> str:
        return self.words[0].rpartition("/")[2].casefold() if self.words else ""


def is_command(text: str) -> bool:
    """Whether a rule's text could be matched. Redirections and placeholders such as `<branch>` are not compared."""
    try:
        found = commands(text)
    except TooComplex:
        return False
    return bool(found) and all(re.match(r"\w", each.program) and not (each.inputs or each.outputs) for each in found)


def commands(script: str, depth: int = 0) -> list[ShellCommand]:
    """In order. What `sudo`, `bash -c`, `$(...)` and the like would run is listed as well."""
    if depth > _DEEPEST:
        raise TooComplex("its shells are nested too deeply")
    found: list[ShellCommand] = []
    current, redirect, at, tokens = ShellCommand([], [], []), "", 0, 0
    documents: list[tuple[str, ShellCommand]] = []
    script += "\n"
    while token := _TOKEN.match(script, at):
        at, text, tokens = token.end(), token[0], tokens + 1
        if tokens + len(found) > 2 * _MOST_WORDS:
            raise TooComplex("it has too many words")
        if token.lastgroup == "redirect":
            redirect = text.lstrip("0123456789")
        elif token.lastgroup == "word":
            for quoted in _QUOTED.finditer(text):
                for inner in _SUBSTITUTION.finditer(quoted[2] or ""):
                    found += commands(inner[1] or inner[2] or "", depth + 1)
            word = _QUOTED.sub(lambda quoted: quoted[1] or quoted[2] or quoted[3] or "", text).replace("\\\n", "")
            if redirect in ("<<", "<<-"):
                documents.append((word, current))
            else:
                (current.outputs if ">" in redirect else current.inputs if redirect else current.words).append(word)
            redirect = ""
        elif token.lastgroup == "end":
            found += _unwrapped(current, depth)
            current, redirect = ShellCommand([], [], []), ""
            while text == "\n" and documents:
                mark, reader = documents.pop(0)
                body, at = _document(script, at, mark)
                found += commands(body, depth + 1) if reader.program in _SHELLS else []
    return found + _unwrapped(current, depth)


def _document(script: str, start: int, mark: str) -> tuple[str, int]:
    """A here-document's text, and where the script goes on."""
    at = start
    while (end := script.find("\n", at)) >= 0:
        if script[at:end].strip() == mark:
            return script[start:at], end + 1
        at = end + 1
    return script[start:], len(script)


def _unwrapped(command: ShellCommand, depth: int) -> list[ShellCommand]:
    if depth > _DEEPEST:
        raise TooComplex("its shells are nested too deeply")
    own = (at for at, word in enumerate(command.words) if word not in _KEYWORDS and not re.match(r"\w+=", word))
    command = command._replace(words=command.words[next(own, len(command.words)) :])
    found, rest = [command] if any(command) else [], command.words[1:]
    if command.program == "eval":
        return found + commands(" ".join(rest), depth + 1)
    if command.program in _SHELLS:
        flag = next((at for at, word in enumerate(rest) if re.fullmatch(r"-[a-z]{0,4}c[a-z]{0,4}", word)), None)
        if flag is not None:
            script = next((word for word in rest[flag:] if not word.startswith("-")), "")
            return [command._replace(words=command.words[: flag + 2]), *commands(script, depth + 1)]
    if command.program == "find":
        starts = [at + 1 for at, word in enumerate(rest) if word in ("-exec", "-execdir", "-ok")][:4]
    else:
        starts = _wrapped(rest) if command.program in _WRAPPERS | _SHELLS else []
    for start in starts:
        found += _unwrapped(ShellCommand(rest[start:], [], []), depth + 1)
    return found


def _wrapped(words: list[str]) -> list[int]:
    """Where the wrapped command may start. A word after an option is either that option's value or the command."""
    starts = []
    for at, word in enumerate(words):
        if not re.match(r"-|\d|\w+=", word):
            starts.append(at)
            if not at or not words[at - 1].startswith("-") or len(starts) == 3:
                break
    return starts
