"""Deciding whether a rule's pattern covers a tool, a path, a domain, a command or a phrase."""
