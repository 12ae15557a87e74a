"""Decides whether a tool is a read, which a run calls, or a write, which it queues."""

from collections.abc import Iterable

from quietdesk.desk.tool_grants import System
from quietdesk.rules import verdict
from quietdesk.rules.authority import Authority
from quietdesk.rules.boundaries import Rules
from quietdesk.rules.matching import tool_names, verbs

_REMEDY = "If it only reads, name it under Reads in TOOLS.md."
_FETCH = "web.fetch"
"""A fetch stays a read under Escalate: the broker makes it wait, and the role is then given the page."""


def why_write(system: System, authority: Authority, rules: Rules, tool: str) -> str | None:
    """Return why a tool that says it only reads is a write all the same, or None if it is a read.

    Where the owner's files disagree, the tool is a write.
    """
    if any(tool_names.matches(pattern, tool) for pattern in system.writes):
        return "TOOLS.md lists it under Writes."
    if verdict.lists_as_write(rules, tool) and tool != _FETCH:
        return "BOUNDARIES.md lists it under Allowed writes."
    if _singles_out((pattern for pattern, _ in authority.escalated), tool) and tool != _FETCH:
        return "AUTHORITY.md lists it under Escalate."
    # What a built-in tool does is known, and a program's reads are those that the owner listed.
    if not system.name.startswith("mcp."):
        return None
    return _why_mcp_write(system, authority, tool)


def _why_mcp_write(system: System, authority: Authority, tool: str) -> str | None:
    """Return why a server's tool is a write although no file lists it as one, or None if it is a read."""
    if tool_names.key(tool) in map(tool_names.key, system.reads):
        return None
    if verbs.says_write(tool_names.within_system(tool)):
        return f"Its name says that it changes something. {_REMEDY}"
    if not system.lists_as_read(tool) and (doubt := _doubt_about_read_only_mark(authority, tool)):
        return f"{doubt} {_REMEDY}"
    return None


def _doubt_about_read_only_mark(authority: Authority, tool: str) -> str | None:
    """Return why the server's word alone does not make this tool a read."""
    if _singles_out(authority.qualified, tool):
        return "AUTHORITY.md puts a condition on it."
    # An owner who grants `get_issue`, or escalates its whole server, does not mean that it writes.
    if verbs.says_read(tool_names.within_system(tool)):
        return None
    if _singles_out((pattern for pattern, _ in authority.alone), tool):
        return "AUTHORITY.md lists it under Decide alone."
    if authority.holds_back(tool) or authority.qualifies(tool):
        return "AUTHORITY.md holds back its server."
    return None


def _singles_out(patterns: Iterable[str], tool: str) -> bool:
    return any(tool_names.singles_out(pattern, tool) for pattern in patterns)
