"""Tool names. Rules write them dotted; hosts spell the same tool with underscores."""

import re
from fnmatch import fnmatchcase

from quietdesk.rules.matching import verbs

NAMESPACES = ("github", "slack", "mail", "calendar", "web", "code", "cli")
SHELL, READ_FILE, WRITE_FILE = "shell", "file.read", "file.write"
LOCAL = (SHELL, READ_FILE, WRITE_FILE)
"""What a host's own tools are called here. They reach no outside system."""

_HOSTS = {
    SHELL: "bash shell terminal exec_command shell_command",
    READ_FILE: "read read_file grep glob find ls search_files notebookread view_image",
    WRITE_FILE: "write edit multiedit notebookedit apply_patch write_file patch",
    "web.fetch": "webfetch web_extract browser_navigate",
    "web.search": "websearch",
}
_VOCABULARY = {own: ours for ours, names in _HOSTS.items() for own in names.split()}
_SETTINGS_FILE = re.compile(r"\.(?:md|json|toml|ya?ml)$")
_FILE_OR_SITE = re.compile(
    r"\.(?:txt|csv|tsv|jsonl|xml|html?|css|[jt]sx?|py|rb|go|rs|sh|sql|db|sqlite|log|config|conf|cfg|ini|env|lock|bak"
    r"|pem|key|crt|pdf|docx?|xlsx?|png|jpe?g|svg|zip|gz|ics|eml|mbox|com|org|net|io|dev|app)$"
)
_READ = re.compile(r"(?i:get|list|search|read|fetch)(?![a-z])")


def canonical(name: str) -> str:
    """`mcp__tracker__save_issue` is `mcp.tracker.save_issue`, and `web_fetch` is `web.fetch`."""
    first = re.split(r"[._]", name, maxsplit=1)[0]
    rest = name[len(first) :]
    if first.lower() not in ("mcp", *NAMESPACES) or not rest.startswith("_"):
        return name
    dots = 2 if first.lower() in ("mcp", "cli") else 1
    if rest.startswith("__"):
        return name.replace("__", ".", dots)
    return name if first.lower() == "mcp" else name.replace("_", ".", dots)


def of_host(name: str) -> str:
    """As `canonical`, and also maps a host's own tools: `Write`, `apply_patch` and `write_file` are `file.write`."""
    return _VOCABULARY.get(name.lower()) or canonical(name)


def key(name: str) -> str:
    """The form in which names are compared."""
    return canonical(name).casefold().replace("-", "_")


def matches(pattern: str, name: str) -> bool:
    """`*` stands for any text, and a namespace such as `mcp.tracker` or `mail` covers its tools."""
    pattern, name = key(pattern), key(name)
    return fnmatchcase(name, pattern) or fnmatchcase(name, f"{pattern}.*")


def server(name: str) -> str:
    """The system that a tool belongs to: `mcp.tracker`, `cli.td` or `mail`."""
    parts = key(name).split(".")
    return ".".join(parts[: 2 if parts[0] in ("mcp", "cli") else 1])


def within_system(name: str) -> str:
    """Return a tool's name without its system: `save_issue` for `mcp.tracker.save_issue`."""
    name = canonical(name)
    system_parts = server(name).count(".") + 1
    return name.split(".", system_parts)[-1]


def is_whole_system(pattern: str) -> bool:
    """Return whether a pattern names a system, as `mail` and `mcp.tracker.*` do, and not some of its tools."""
    return key(pattern).removesuffix(".*") == server(pattern).removesuffix(".*") and not pattern.startswith("*.")


def singles_out(pattern: str, name: str) -> bool:
    """Return whether a pattern covers a tool without covering the whole of its system."""
    return matches(pattern, name) and not matches(pattern, f"{server(name)}.*")


def is_tool(term: str) -> bool:
    """Whether a term names tools. `mail.md`, `mcp.json` and `github.com` do not."""
    term = term.lower()
    if term in (*NAMESPACES, "web_fetch", "web_search"):
        return True
    if not re.fullmatch(r"[\w*-]+(?:\.[\w*-]+)*", term) or not ("." in term or "__" in term):
        return False
    first, *rest = (canonical(term) if "__" in term else term).split(".")
    if first not in ("mcp", *NAMESPACES) or not rest or not all(rest) or _SETTINGS_FILE.search(term):
        return False
    if first in ("mcp", "cli") and len(rest) > 1:
        return True
    return len(rest) == 1 and not _FILE_OR_SITE.search(term)


def looks_like_a_read(name: str) -> bool:
    """The guess for where nothing says whether a tool reads or writes. `listen` and `getaway` are writes."""
    starts_as_a_read = _READ.match(canonical(name).rpartition(".")[2])
    return bool(starts_as_a_read) and not verbs.says_write(within_system(name))
