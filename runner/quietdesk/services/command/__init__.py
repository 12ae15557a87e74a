"""Command-line programs that TOOLS.md declares."""
