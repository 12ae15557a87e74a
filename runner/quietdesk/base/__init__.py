"""Plumbing that knows nothing of desks: git, time, HTTP, processes, Markdown, text and secrets."""
