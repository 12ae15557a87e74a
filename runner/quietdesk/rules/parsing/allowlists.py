"""Reading a bullet that lists what is allowed: writes, a tool's fields, a field's values, or domains."""

import re

from quietdesk.base.text import code
from quietdesk.rules.boundaries import Allowlist, Rules
from quietdesk.rules.matching import domains, tool_names
from quietdesk.rules.parsing.sentence import TERM, Sentence

_LABEL = re.compile(rf"(?i)^(?=[^:{TERM}]*(?:allow|permit|approv|trust|whitelist))[a-z -]+(?:: ?|(?={TERM}))")
_REMARK = re.compile(r" ?[\u2013\u2014] ?| --? |\. ")
_COMMA = re.compile(r"(?i) ?[,;] ?(?:(?:and|or) )?| (?:and|or) ")
_NAME = re.compile(r"[\w$@.-]+")


def read(bullet: Sentence, subjects: frozenset[str]) -> Rules:
    words, *remark = _REMARK.split(_LABEL.sub("", bullet.words), maxsplit=1)
    readers = {"fields": _fields, "values": _values, "domains": _domains, "writes": _writes}
    reader = next((reader for subject, reader in readers.items() if subject in subjects), None)
    if reader is None:
        why = "only writes, fields, values and domains have allowlists, and nothing lifts a ban"
        looks_hard = bullet.terms and (words.startswith(TERM) or words.lower().startswith("except"))
        return bullet.advice(why, "Ban what is not allowed instead." if looks_hard else "")
    # Each term becomes its number between two marks, so that the punctuation inside it splits nothing.
    first, *others = words.rstrip(". ").split(TERM)
    rules = reader(bullet, first + "".join(f"{TERM}{number}{TERM}{rest}" for number, rest in enumerate(others)))
    if rules.allowlists and re.search(rf"(?i){TERM}|\b(?:only|unless|except|never|not|if|when)\b", "".join(remark)):
        return rules + bullet.warning("The remark after the list is not enforced. Give it a bullet of its own.")
    return rules


def merged(lists: tuple[Allowlist, ...]) -> tuple[Allowlist, ...]:
    """Within one file, the bullets about one thing add up."""
    found: dict[tuple[str, str, str], Allowlist] = {}
    for each in lists:
        about = (each.kind, tool_names.key(each.tools), each.field)
        if old := found.get(about):
            each = old._replace(items=old.items + each.items, required=old.required + each.required)
        found[about] = each
    return tuple(found.values())


def _writes(bullet: Sentence, words: str) -> Rules:
    tools = [tool_names.canonical(each) for each in _items(bullet, words.partition(":")[0]) if tool_names.is_tool(each)]
    if not tools or len(tools) < len(_items(bullet, words.partition(":")[0])):
        return bullet.advice("it is not a list of tools", "Write each in full, as in `mcp.tracker.save_comment`.")
    servers = _listed(list(dict.fromkeys(map(tool_names.server, tools))))
    entry = bullet.enforced(f"allows {_listed(tools)}, and denies the writes of {servers} that are not listed")
    lists = tuple(Allowlist(entry, "writes", (tool,), tool_names.server(tool)) for tool in tools)
    return Rules((entry,), allowlists=lists, tools_named=tuple((tool, entry) for tool in tools))


def _fields(bullet: Sentence, words: str) -> Rules:
    head, _, tail = words.partition(":")
    tool = _filled(bullet, head)
    marked = [re.subn(r"(?i) ?\(required\)", "", each) for each in _items(bullet, tail)]
    allowed, required = tuple(name for name, _ in marked), tuple(name for name, needed in marked if needed)
    if not tool_names.is_tool(tool) or not all(re.fullmatch(r"[\w$@-]+", name) for name in allowed):
        return bullet.advice(
            "it is not a tool with a list of its top-level fields",
            "Write it as in: `mcp.tracker.save_issue`: id (required), labels",
        )
    tool = tool_names.canonical(tool)
    needs = f", and needs {_listed(list(required))}" if required else ""
    entry = bullet.enforced(f"{code(tool)} may carry only {_listed(list(allowed))}{needs}")
    allowlist = Allowlist(entry, "fields", allowed, tool, required=required)
    return Rules((entry,), allowlists=(allowlist,), tools_named=((tool, entry),))


def _values(bullet: Sentence, words: str) -> Rules:
    head, _, tail = words.partition(":")
    tool, _, field = _filled(bullet, head).partition(" ")
    values = _items(bullet, tail)
    has_prose = any(" " in each.strip() for each in _COMMA.split(tail))
    if not tool_names.is_tool(tool) or not _NAME.fullmatch(field) or not all(values) or has_prose:
        return bullet.advice(
            "it is not a tool and a field with a list of values",
            "Write it as in: `slack.post` channel: `#triage`, `#alerts`",
        )
    tool = tool_names.canonical(tool)
    entry = bullet.enforced(f"{code(tool)} needs {code(field)} to be one of {_listed(values)}")
    allowlist = Allowlist(entry, "values", tuple(values), tool, field)
    return Rules((entry,), allowlists=(allowlist,), tools_named=((tool, entry),))


def _domains(bullet: Sentence, words: str) -> Rules:
    items = _items(bullet, words.partition(": ")[0])
    sites = [site for each in items if (site := domains.pattern(each))]
    if len(sites) < len(items):
        return bullet.advice("it is not a list of domains", "Write each as in `*.example.org`, with no port or path.")
    entry = bullet.enforced(f"allows fetching from {_listed(sites)}, and denies the domains that are not listed")
    return Rules((entry,), allowlists=(Allowlist(entry, "domains", tuple(sites)),))


def _items(bullet: Sentence, words: str) -> list[str]:
    words = words.replace(f"{TERM} {TERM}", f"{TERM}, {TERM}").strip(" ,;")
    return [_filled(bullet, each) for each in _COMMA.split(words)]


def _filled(bullet: Sentence, words: str) -> str:
    return re.sub(rf"{TERM}(\d+){TERM}", lambda found: bullet.terms[int(found[1])].text, words).strip()


def _listed(items: list[str]) -> str:
    return ", ".join(map(code, items))
