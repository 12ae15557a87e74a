"""The marks that tests may carry, and which tests are quick."""

import pytest

MARKS = [
    "real_git: the desk fetches, commits and pushes with the git program",
    "slow: it starts or waits for something costly that no fixture shows",
    "quick: never written by hand; given to each test that uses nothing slow",
]
_SLOW_FIXTURES = {
    "clis",  # the agent CLIs
    "hermes_python",
    "hosted",
    "hub",  # the stand-in GitHub
    "mailbox",  # Dovecot
    "running",  # Dovecot
    "snapshots",  # whole transcripts of commands
    "telegram",
    "todo",  # a program for each call
    "tracker",  # an MCP server
}


def mark_if_quick(test):
    is_marked = any(test.iter_markers("slow")) or any(test.iter_markers("real_git"))
    is_property_test = hasattr(getattr(test, "function", None), "hypothesis")
    if not is_marked and not is_property_test and not _fixtures(test) & _SLOW_FIXTURES:
        test.add_marker(pytest.mark.quick)


def _fixtures(test):
    """Return the names of a test's fixtures, with those that a parameter chooses, as for `either`."""
    parameters = test.callspec.params.values() if hasattr(test, "callspec") else ()
    return {*test.fixturenames, *(value for value in parameters if isinstance(value, str))}
