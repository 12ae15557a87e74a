"""Where pull requests live: GitHub, or the owner's own clone."""
