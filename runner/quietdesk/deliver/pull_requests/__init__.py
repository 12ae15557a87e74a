"""The desk's Work and Decision pull requests: their branches, their text and their verdicts."""
