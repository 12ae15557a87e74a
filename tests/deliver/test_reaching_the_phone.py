"""What GitHub's phone app shows to an owner who has no other chat, and the branches that are left behind."""

import pytest

from quietdesk.model.run_requests import RunRequests
from rig.desk import git, job
from rig.github import BOT, Organization, commit, on_phone

TELEGRAM = {"assistant/settings.toml": "[telegram]\nallow_user_ids = [7]\n"}


@pytest.fixture(autouse=True)
def hourly(hosted):
    hosted.commit({"jobs/a.md": job(schedule="0 * * * *")})
    hosted.play("07:30")


def phone(desk, login="owner"):
    return [text for _, text in on_phone(desk.repo, login)]


def branches(desk):
    return {name for name in desk.repo.bare.branches() if name.startswith("quietdesk/")}


def test_each_result_and_decision_notifies_once_and_wakes_nothing(hosted):
    hosted.play("08:00", answer="First.")
    hosted.play("09:00", outcome="quiet", reason="Nothing new.")
    hosted.play("10:00", answer="Ask @stranger.\n\nMore.", files={"notes.md": "New."})
    work, decision = hosted.repo.pulls
    assert phone(hosted) == [work.title, "@owner\n\n**a**: Ask @\u2060stranger.", decision.title]
    assert phone(hosted, "stranger") == []
    work.comments[0].by = "owner"  # As when the desk runs with the owner's own token.
    assert work.comments[0].body.startswith("<!-- quietdesk"), "the workflow starts no run for this"
    assert hosted.plan("10:10") == []


def test_nobody_is_notified_of_what_chat_tells(hosted):
    hosted.commit(TELEGRAM)
    hosted.play("08:00", answer="First.")
    hosted.play("09:00", answer="Second.", files={"notes.md": "New."})
    assert len(hosted.repo.pulls) == 2
    assert phone(hosted) == []


def test_a_result_for_the_digest_notifies_nobody(hosted):
    hosted.play("08:00", answer="First.", delivering=False)
    with hosted.office("08:01") as office:
        run = office.ledger.read().state.pending_commits[0].run
        office.ledger.update("Hold", lambda transaction: transaction.state.digests.held_runs.append(run))
    hosted.plan("08:02")
    assert len(hosted.repo.pulls) == 1
    assert phone(hosted) == []


@pytest.mark.parametrize("how", ["ignored", "refused"])
def test_an_owner_who_cannot_be_assigned_is_mentioned(hosted, how):
    if how == "ignored":
        hosted.repo.unassignable.add("owner")
    else:
        hosted.hub.fail("POST", "/assignees$", 403)
    hosted.play("08:00", answer="First.")
    assert phone(hosted) == ["@owner\n\n**a**: First."]


@pytest.mark.parametrize("took_effect", [False, True])
def test_a_notification_that_fails_comes_once_with_the_next_tick(hosted, took_effect):
    hosted.hub.fail("POST", "/assignees$", after=took_effect)
    hosted.hub.fail("POST", "/comments$", after=took_effect)
    hosted.play("08:00", answer="First.")
    hosted.plan("08:10")
    hosted.play("09:00", answer="Second.")
    hosted.plan("09:10")
    (pull,) = hosted.repo.pulls
    assert phone(hosted) == [pull.title, "@owner\n\n**a**: Second."]
    assert hosted.troubles() == []


def test_a_question_and_a_reminder_each_notify_once(hosted):
    asked = {"questions": ["Which day, @stranger?"]}
    asked["reminders"] = [{"text": "Call Ann", "at": "2027-01-04T08:30:00Z"}]
    hosted.play("08:00", outcome="quiet", requests=RunRequests.model_validate(asked))
    hosted.plan("08:31")
    hosted.plan("08:40")
    question, reminder = phone(hosted)
    assert "Which day" in question
    assert "Call Ann" in reminder
    assert phone(hosted, "stranger") == []


def test_each_trouble_notifies_once_and_a_recovery_does_not(hosted):
    for time, files, notifications in [
        ("07:40", {"jobs/b.md": job(schedule="sometimes")}, 1),
        ("07:41", {"jobs/c.md": job(schedule="seldom")}, 2),
        ("07:42", {"jobs/b.md": None}, 2),
        ("07:43", {"jobs/c.md": None}, 2),
    ]:
        hosted.commit(files)
        hosted.plan(time)
        assert len(phone(hosted)) == notifications
    assert [(issue.by, issue.state) for issue in hosted.repo.issues] == [(BOT, "closed")]


@pytest.mark.parametrize(("inherited", "told"), [({"boss"}, ["ann"]), ({"boss", "ann"}, ["ann", "boss"])])
def test_in_an_organization_the_nearest_administrators_are_notified(hosted, inherited, told):
    hosted.hub.organizations["owner"] = Organization()
    hosted.repo.collaborators = {"ann": "admin", "boss": "admin", "dev": "write"}
    hosted.repo.through_organization = inherited
    hosted.play("08:00", answer="First.")
    hosted.play("09:00", answer="Second.")
    counts = {login: len(phone(hosted, login)) for login in ["ann", "boss", "dev", "owner"]}
    assert {login: count for login, count in counts.items() if count} == dict.fromkeys(told, 2)


def test_a_token_that_may_not_list_administrators_still_delivers(hosted):
    hosted.hub.organizations["owner"] = Organization()
    hosted.hub.fail("GET", "/collaborators$", 403, times=99)
    hosted.play("08:00", answer="First.")
    assert [review["described"] for review in hosted.state()["reviews"]] == [True]
    assert hosted.repo.pulls[0].comments == []


def test_the_next_tick_with_work_deletes_the_branches_that_have_ended(hosted):
    hosted.over_http()
    hosted.play("08:00", answer="First.", files={"notes.md": "New."})
    commit(hosted.repo, "quietdesk/mine", {"mine.md": "The owner's."})
    hosted.merge(1, "squash")
    hosted.close(2)
    hosted.play("09:00", answer="Second.")
    hosted.play("10:00", answer="Third.")
    assert branches(hosted) == {"quietdesk/mine", hosted.repo.pulls[2].branch}


@pytest.mark.parametrize("moment", ["before the tick", "just before the deletion"])
def test_a_branch_with_a_commit_that_its_pull_request_lacks_is_kept(hosted, moment):
    hosted.play("08:00", answer="First.")
    (pull,) = hosted.repo.pulls
    hosted.merge(1)

    def push_late():
        commit(hosted.repo, pull.branch, {"late.md": "Too late."})

    if moment == "before the tick":
        push_late()
    else:
        hosted.hub.before("GET", "/pulls$", lambda: hosted.state()["reviews"] or push_late(), times=2)
    hosted.plan("09:00")
    assert git(hosted.store, "show", f"{pull.branch}:late.md") == "Too late."
