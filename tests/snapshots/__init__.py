"""What owners and models are shown, compared word for word with the files in `expected/`.

After a change that is meant, rewrite the files and read the diff:

    PYTEST_REWRITE_SNAPSHOTS=1 tests/dev pytest tests/snapshots
"""
