"""Clients for outside systems."""
