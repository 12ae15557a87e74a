"""/approve merges only a version of which chat has shown every item."""

import json

import pytest

from quietdesk.deliver.pull_requests import item_text
from quietdesk.ledger import migrations
from quietdesk.model.run_requests import RunRequests
from rig.chat import Chat
from rig.desk import Files, authority, job
from rig.github_line import GitHubLine


def long_actions(count, length):
    return [
        {"tool": "cli.todo.add", "arguments": {"args": [f"task-{number}-{'x' * length}"]}} for number in range(count)
    ]


def long_files(count, length):
    return {f"notes/{number}.md": "A line of notes.\n" * (length // 17) for number in range(count)}


def propose(chat, **fields):
    chat.say("09:00", "Propose something")
    said = "".join(chat.play("09:00", **fields))
    (pull,) = chat.desk.pulls()
    return pull, said


def test_every_action_that_approve_performs_was_shown(chat, todo):
    chat.desk.commit(authority("review"))
    pull, said = propose(chat, actions=long_actions(14, 3000))
    assert "Not shown here" in pull.body
    assert [number for number in range(14) if f"task-{number}-" not in said] == []
    chat.command("09:01", f"/approve {pull.number}")
    assert len(todo.tasks()) == 14


def test_a_job_behind_long_files_is_shown(chat):
    files = {"a/1.md": "One.\n" * 1500, "a/2.md": "Two.\n" * 1500, "jobs/x.md": job("Read my mail.", "hourly")}
    pull, said = propose(chat, files=files)
    assert "2 more files" in pull.body
    assert "schedule: hourly" in said and "Read my mail." in said and "Not shown" not in said


def test_a_very_long_one_is_sent_in_full_only_when_asked_for(chat):
    pull, said = propose(chat, files={**long_files(2, 32_000), "z.md": "The last word.\n"})
    assert "The last word." not in said and f"/reviews {pull.number} shows all" in said
    first = chat.command("09:01", f"/approve {pull.number}")
    assert "nothing was done" in first and "The last word." in first
    assert "Saved" in chat.command("09:02", f"/approve {pull.number}")


@pytest.mark.parametrize("content", ["\0 A picture", "A line of notes.\n" * 7000], ids=["binary", "huge"])
def test_what_chat_cannot_show_it_cannot_approve(chat, content):
    pull, _ = propose(chat, files={"notes/a.md": content})
    for time in ("09:01", "09:02"):
        assert "cannot be approved here" in chat.command(time, f"/approve {pull.number}")
    assert "notes/a.md" not in chat.desk.files()


def test_a_cut_description_on_github_is_no_showing(hosted):
    site = Chat(hosted, GitHubLine(hosted.repo))
    hosted.commit({"jobs/brief.md": job()})
    hosted.plan("07:00")
    hosted.play("08:00", files={**long_files(2, 8000), "z.md": "The last word.\n"})
    pull = next(pull for pull in hosted.pulls() if "decision" in pull.branch)
    site.news()
    first = site.command("09:01", "/approve", on=pull.number)
    assert "nothing was done" in first and "The last word." in first
    assert "Saved" in site.command("09:02", "/approve", on=pull.number)


def test_a_memory_that_no_message_listed_is_shown_before_it_can_be_approved(desk, telegram):
    def remembering(fact):
        return RunRequests(memory_requests=[{"kind": "remember", "text": fact}])

    desk.commit({"jobs/brief.md": job(schedule="hourly")})
    desk.plan("07:30")
    desk.play("08:00", wishes=remembering("The boiler is serviced in March."))
    chat = Chat(desk, telegram)
    assert chat.play("09:00", wishes=remembering("Ada takes her tea black.")) == ["brief\n\nThe result."]
    shown = chat.command("09:05", "/approve 1")
    assert "nothing was done" in shown and "boiler" in shown and "Ada" in shown


def test_a_small_edit_of_a_large_file_is_shown_with_its_line_numbers():
    before = b"".join(b"Line %d of a long list\n" % number for number in range(1, 20_001))
    diff = item_text.show_edit(before, before.replace(b"Line 15000 ", b"Row 15000 "))
    assert "@@ -14998,5 +14998,5 @@" in diff and "+Row 15000 " in diff


def test_a_partial_showing_by_the_first_release_does_not_count():
    def review(number):
        return {"number": number, "landed": [{"effect": {"run": f"r{number}", "kind": "decision"}}]}

    files = {
        "effects/r1-decision.json": json.dumps({"body": "**Not shown here: 2 more files.**"}),
        "effects/r2-decision.json": json.dumps({"body": "All of it."}),
    }
    chat = {"shown": [{"pull": 1}, {"pull": 2}], "letters": [{"about": {"pull": n, "head": "abc"}} for n in (1, 2)]}
    migrations.migrate({"format": 1, "reviews": [review(1), review(2)], "chat": chat}, Files(files), 2)
    assert chat == {"shown": [{"pull": 2}], "letters": [{"about": {"pull": 1}}, {"about": {"pull": 2, "head": "abc"}}]}
