"""When the owner is told of an error in a file, and when again."""

import json

from rig.desk import LEDGER, git, job
from rig.github import commit


def reword(desk, key, message):
    """Leave the ledger as a runner with other words for the same error would have."""
    state = desk.state()
    for troubles in (state["troubles"], state["reported"]):
        troubles[key]["message"] = message
    commit(desk.repo, LEDGER, {"state.json": json.dumps(state)})


def test_an_error_is_told_again_for_an_edit_or_another_line_but_not_for_new_words(hosted):
    hosted.commit({"jobs/a.md": job(schedule="daily 25:00")})
    hosted.play("07:00")
    (issue,) = hosted.repo.issues

    reword(hosted, "file:jobs/a.md", "jobs/a.md:2: That is no time.")
    hosted.play("07:10")
    assert issue.comments == []
    assert "25:00" in hosted.troubles()[0]
    ledger = git(hosted.store, "rev-parse", LEDGER)
    hosted.play("07:15")
    assert git(hosted.store, "rev-parse", LEDGER) == ledger

    reword(hosted, "file:jobs/a.md", "jobs/a.md:1: Something else is wrong.")
    hosted.play("07:20")
    assert len(issue.comments) == 1

    hosted.commit({"jobs/a.md": job(schedule="whenever")})
    hosted.play("07:30")
    assert len(issue.comments) == 2
