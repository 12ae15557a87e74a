"""MCP servers, and signing in to them."""
