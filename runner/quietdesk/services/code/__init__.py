"""The repository that a role codes in."""
