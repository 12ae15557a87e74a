"""Reading BOUNDARIES.md and AUTHORITY.md."""
