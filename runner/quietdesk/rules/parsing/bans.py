"""Reading a bullet that forbids something."""

import re

from quietdesk.base.text import code
from quietdesk.rules.boundaries import Ban, BanKind, Rules
from quietdesk.rules.matching import domains, globs, phrases, shell, tool_names
from quietdesk.rules.parsing.labels import BANNING
from quietdesk.rules.parsing.sentence import TERM, RuleTerm, Sentence

_READINGS: dict[BanKind, str] = {
    "path": "reading or writing the path",
    "phrase": "any call to an outside system that holds the words",
    "tool": "the tool",
    "write": "every write of",
    "command": "the command",
    "domain": "fetching from",
}
_RECOMMENDS = re.compile(
    rf"\binstead\b|^(?:prefer|see|always)\b|(?:[,:]|\bbut) (?:use|prefer|try|see) (?!or\b|and\b)[^{TERM}]*{TERM}"
    rf"|{TERM} (?:is|are) (?:fine|ok|okay|allowed)\b"
)
_EXCEPTS = re.compile(
    r"\b(?:except|other than|outside|apart from|besides|but|unless|without|only|not in|rather|before|until|always"
    r"|forget|hesitate|fail to)\b"
)
_CONDITION = re.compile(r"\b(?:except|unless|without|only|if|when|until|before|after|during)\b")
_GOES_ON = re.compile(
    rf"{TERM}|(?:and|or|nor|no|also|any\w*|all|every\w*|including|such as|like|especially|the|files?|tools?)\b"
)
_SITE = re.compile(r"(?i)[\w*.-]+\.(?:com|org|net|io|dev|app|gov|edu)")
_UNMARKED = re.compile(r"[`\"]|\w/(?!\w)|(?<!\w)[/~*.]/?\.?\w|\w\.\w\w|\w__\w|^\S+$")


def read(bullet: Sentence, subjects: frozenset[str]) -> Rules:
    if not bullet.terms:
        if _UNMARKED.search(bullet.words) or ("commands" in subjects and not BANNING.search(bullet.words)):
            return bullet.advice(
                "nothing in it is marked as a term", 'Put a path, tool or command in `backticks`, or words in "quotes".'
            )
        return bullet.advice()
    if _is_mixed(bullet.words.lower()):
        return bullet.advice(
            "it both bans something and allows or recommends something",
            'Split it in two, or put the second part in parentheses: "Never `X` (use `Y` instead)".',
        )
    meanings = {term: _meanings(term, subjects) for term in _separated(bullet.terms)}
    found = [meaning for each in meanings.values() for meaning in each]
    fix = "Write one plain path, tool, command or phrase. Only a path or a tool may hold `*`."
    if not found:
        return bullet.advice(f"{code(bullet.terms[0].text)} could never match", fix)
    entry = bullet.enforced("denies " + "; ".join(f"{_READINGS[kind]} {code(term)}" for kind, term in found))
    tools = [term for kind, term in found if kind in ("tool", "write") and term not in tool_names.LOCAL]
    rules = Rules(
        entries=(entry,),
        bans=tuple(Ban(entry, kind, term) for kind, term in found),
        tools_named=tuple((tool, entry) for tool in tools),
    )
    doubts = [
        _doubt(term, each) if each else f"{code(term.text)} could never match. {fix}" for term, each in meanings.items()
    ]
    if _CONDITION.search(bullet.words.lower()):
        doubts.append("The condition cannot be checked, so this ban always holds. Put it in parentheses, or drop it.")
    if re.search(r'[`"]', bullet.words):
        doubts.append("A quote or backtick is not closed, so what follows it bans nothing. Close it.")
    return sum((bullet.warning(doubt) for doubt in doubts if doubt), rules)


def _is_mixed(words: str) -> bool:
    """Whether some term may be what the owner wants done, so that banning it would turn the rule on its head."""
    if _RECOMMENDS.search(words):
        return True
    clauses = re.split(r"; ?|(?<!e\.g)(?<!i\.e)[.!] | ?[\u2013\u2014] ?| --? ", words)
    for number, clause in enumerate(clauses):
        if TERM not in clause:
            continue
        bans = list(BANNING.finditer(clause.partition(TERM)[0]))
        if _EXCEPTS.search(clause.rpartition(TERM)[0], bans[0].end() if bans else 0):
            return True
        if number and not bans and not _GOES_ON.match(clause):
            return True
    return False


def _separated(terms: tuple[RuleTerm, ...]) -> list[RuleTerm]:
    """A list inside one pair of backticks is still a list."""
    return [
        RuleTerm(part, term.quoted)
        for term in terms
        for part in ([term.text] if term.quoted else term.text.split(", "))
    ]


def _meanings(term: RuleTerm, subjects: frozenset[str]) -> list[tuple[BanKind, str]]:
    """What a term bans. One that could be either of two things bans both, so that it is never a dead rule."""
    text = term.text
    if term.quoted or re.fullmatch(r"[#@][\w.-]+|[\w.+-]+@[\w.-]+", text):
        return _some("phrase", phrases.phrase(text))
    if "commands" in subjects and text.lower() in tool_names.NAMESPACES:
        return [("command", text), ("tool", text)]
    if tool_names.is_tool(text):
        tool = tool_names.canonical(text)
        whole_server = tool_names.key(tool).removesuffix(".*") == tool_names.server(tool)
        also = _some(
            "path", text if text.lower() in tool_names.NAMESPACES and not subjects & {"tools", "writes"} else None
        )
        return [("write" if whole_server and "writes" in subjects else "tool", tool), *also]
    if re.match(r"(?i)https?://", text):
        return _some("domain", domains.pattern(text)) or _some("phrase", phrases.phrase(text.partition("//")[2]))
    path = _some("path", globs.pattern(text))
    if "domains" in subjects or _SITE.fullmatch(text):
        site = _some("domain", domains.pattern(text))
        if site or subjects == {"domains"}:
            return site if subjects == {"domains"} else site + path
    if subjects & {"tools", "writes"} and "commands" not in subjects:
        if (own := tool_names.of_host(text)) in tool_names.LOCAL or own in ("web.fetch", "web.search"):
            return [("tool", own)]
        if re.fullmatch(r"[\w*-]+(?:\.\w+_[\w*]+|\.\*)?", text):
            return [("tool", f"*.{text}"), *(path if "paths" in subjects else [])]
    is_path = re.fullmatch(r"[*~]\S*|\.\w\S*|[^-]*/", text) and not re.search(r" /$", text)
    command = _some("command", text if not is_path and shell.is_command(text) else None)
    if "commands" in subjects and command:
        return command + (path if "paths" in subjects else [])
    return path + (command if " " in text else [])


def _some(kind: BanKind, term: str | None) -> list[tuple[BanKind, str]]:
    return [(kind, term)] if term else []


def _doubt(term: RuleTerm, meanings: list[tuple[BanKind, str]]) -> str | None:
    kinds = [kind for kind, _ in meanings]
    if term.quoted and ((tool_names.is_tool(term.text) and "." in term.text) or term.text.endswith("/")):
        return f'"{term.text}" is in quotes, so it bans those words. Put a path or a tool in backticks.'
    if kinds == ["path"] and re.fullmatch(r"[a-z*]+[_.][a-z]+_[\w*]+|[a-z]+_[a-z*]+|[a-z]+", term.text):
        return (
            f"{code(term.text)} is read as the name of a file or folder. If it is one, write {code(term.text + '/')}. "
            'Words go in "quotes", and a tool needs its full name, as in `mcp.tracker.save_issue`.'
        )
    return None
