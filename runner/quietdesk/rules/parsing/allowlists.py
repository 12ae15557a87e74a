"""Reading a bullet that lists what is allowed: writes, a tool's fields, a field's values, or domains."""

import re
from collections.abc import Iterable

from quietdesk.base.text import code
from quietdesk.rules.boundaries import Allowlist, Rules
from quietdesk.rules.matching import domains, tool_names
from quietdesk.rules.parsing.sentence import TERM, Sentence

_LABEL = re.compile(rf"(?i)^(?=[^:{TERM}]*(?:allow|permit|approv|trust|whitelist))[a-z -]+(?:: ?|(?={TERM}))")
_REMARK = re.compile(r" ?[\u2013\u2014] ?| --? |\. ")
_COMMA = re.compile(r"(?i) ?[,;] ?(?:(?:and|or) )?| (?:and|or) ")
_FIELD_NAME = re.compile(r"[\w$@.-]+")
_QUALIFIES = rf"(?i){TERM}|\b(?:only|unless|except|never|not|if|when)\b"
"""What makes a remark look like a rule of its own."""


def read(bullet: Sentence, subjects: frozenset[str]) -> Rules:
    """Return the allowlist that a bullet gives, or the bullet as advice. `subjects` are those of its label."""
    words, *remark = _REMARK.split(_LABEL.sub("", bullet.words), maxsplit=1)
    rules = _read_list(bullet, words, subjects)
    if rules.allowlists and re.search(_QUALIFIES, "".join(remark)):
        return rules + bullet.warning("The remark after the list is not enforced. Give it a bullet of its own.")
    return rules


def merged(allowlists: tuple[Allowlist, ...]) -> tuple[Allowlist, ...]:
    """Return the allowlists of one file, with those about the same thing added up."""
    by_subject: dict[tuple[str, str, str], Allowlist] = {}
    for allowlist in allowlists:
        subject = (allowlist.kind, tool_names.key(allowlist.tools), allowlist.field)
        if earlier := by_subject.get(subject):
            items = earlier.items + allowlist.items
            by_subject[subject] = earlier._replace(items=items, required=earlier.required + allowlist.required)
        else:
            by_subject[subject] = allowlist
    return tuple(by_subject.values())


def _read_list(bullet: Sentence, words: str, subjects: frozenset[str]) -> Rules:
    """Read `words`, which are the bullet's without its label and its remark."""
    numbered = _number_terms(words.rstrip(". "))
    if "fields" in subjects:
        return _read_fields(bullet, numbered)
    if "values" in subjects:
        return _read_values(bullet, numbered)
    if "domains" in subjects:
        return _read_domains(bullet, numbered)
    if "writes" in subjects:
        return _read_writes(bullet, numbered)
    why = "only writes, fields, values and domains have allowlists, and nothing lifts a ban"
    if bullet.terms and words.lower().startswith((TERM, "except")):
        return bullet.advice(why, "Ban what is not allowed instead.")
    return bullet.advice(why)


def _read_writes(bullet: Sentence, words: str) -> Rules:
    names = _items(bullet, words.partition(":")[0])
    if not all(map(tool_names.is_tool, names)):
        return bullet.advice("it is not a list of tools", "Write each in full, as in `mcp.tracker.save_comment`.")
    tools = [tool_names.canonical(name) for name in names]
    servers = dict.fromkeys(map(tool_names.system_of, tools))
    entry = bullet.enforced(f"allows {_listed(tools)}, and denies the writes of {_listed(servers)} that are not listed")
    allowlists = tuple(Allowlist(entry, "writes", (tool,), tool_names.system_of(tool)) for tool in tools)
    return Rules((entry,), allowlists=allowlists, tools_named=tuple((tool, entry) for tool in tools))


def _read_fields(bullet: Sentence, words: str) -> Rules:
    head, _, tail = words.partition(":")
    tool = _fill_terms(bullet, head)
    allowed = []
    required = []
    for item in _items(bullet, tail):
        field, marks = re.subn(r"(?i) ?\(required\)", "", item)
        allowed.append(field)
        if marks:
            required.append(field)
    if not tool_names.is_tool(tool) or not all(re.fullmatch(r"[\w$@-]+", field) for field in allowed):
        return bullet.advice(
            "it is not a tool with a list of its top-level fields",
            "Write it as in: `mcp.tracker.save_issue`: id (required), labels",
        )
    tool = tool_names.canonical(tool)
    reading = f"{code(tool)} may carry only {_listed(allowed)}"
    if required:
        reading += f", and needs {_listed(required)}"
    entry = bullet.enforced(reading)
    allowlist = Allowlist(entry, "fields", tuple(allowed), tool, required=tuple(required))
    return Rules((entry,), allowlists=(allowlist,), tools_named=((tool, entry),))


def _read_values(bullet: Sentence, words: str) -> Rules:
    head, _, tail = words.partition(":")
    tool, _, field = _fill_terms(bullet, head).partition(" ")
    values = _items(bullet, tail)
    has_prose = any(" " in item.strip() for item in _COMMA.split(tail))
    if not tool_names.is_tool(tool) or not _FIELD_NAME.fullmatch(field) or not all(values) or has_prose:
        return bullet.advice(
            "it is not a tool and a field with a list of values",
            "Write it as in: `slack.post` channel: `#triage`, `#alerts`",
        )
    tool = tool_names.canonical(tool)
    entry = bullet.enforced(f"{code(tool)} needs {code(field)} to be one of {_listed(values)}")
    allowlist = Allowlist(entry, "values", tuple(values), tool, field)
    return Rules((entry,), allowlists=(allowlist,), tools_named=((tool, entry),))


def _read_domains(bullet: Sentence, words: str) -> Rules:
    patterns = []
    for item in _items(bullet, words.partition(": ")[0]):
        pattern = domains.pattern(item)
        if pattern is None:
            fix = "Write each as in `*.example.org`, with no port or path."
            return bullet.advice("it is not a list of domains", fix)
        patterns.append(pattern)
    entry = bullet.enforced(f"allows fetching from {_listed(patterns)}, and denies the domains that are not listed")
    return Rules((entry,), allowlists=(Allowlist(entry, "domains", tuple(patterns)),))


def _number_terms(words: str) -> str:
    """Return `words` with each term as its number between two marks, so that its own punctuation splits nothing."""
    first, *after_terms = words.split(TERM)
    return first + "".join(f"{TERM}{number}{TERM}{rest}" for number, rest in enumerate(after_terms))


def _fill_terms(bullet: Sentence, words: str) -> str:
    """Return `words` from `_number_terms` with the text of each term in the place of its number."""
    return re.sub(rf"{TERM}(\d+){TERM}", lambda match: bullet.terms[int(match[1])].text, words).strip()


def _items(bullet: Sentence, words: str) -> list[str]:
    """Return the items of a list in `words` from `_number_terms`. There is always one, though it may be empty."""
    words = words.replace(f"{TERM} {TERM}", f"{TERM}, {TERM}").strip(" ,;")
    return [_fill_terms(bullet, item) for item in _COMMA.split(words)]


def _listed(items: Iterable[str]) -> str:
    return ", ".join(map(code, items))
