"""Today's code carries on a desk that release 0.1.0 left in mid-flight: nothing is lost, repeated or woken again.

released/make_desk.py tells what happened on that desk until 08:24. These tests use only commands, chat and the rig.
"""

import re

import pytest

from released import stored, world
from rig.act import Actions
from rig.desk import ANTHROPIC_KEY, at, git
from rig.launcher import launcher_env
from rig.listener import http
from rig.machine import need
from rig.turns import desk_tool, strings

pytestmark = pytest.mark.real_git

WORK, DECISION = 2, 4
"""The pull requests that were open."""
EARLIER_RUNS = 15
EVERY_JOB = {"plan": "success", "work": "success", "publish": "success"}
GREETING_MAIL, KEYS_MAIL = "INBOX:1000:3:69a551908f12408e", "INBOX:1000:4:69a552441e70b5d0"


class ReleasedDesk:
    def __init__(self, desk, outside, telegram, model):
        self.desk, self.outside, self.telegram, self.model = desk, outside, telegram, model
        self.earlier_messages = stored.restore(desk, outside, telegram)
        self.script()

    def script(self, *turns):
        self.model.script([*turns, {"text": "All is well.", "repeat": True}])

    def set_clock(self, time):
        self.telegram.now = at(time)
        self.desk.repo.clock = lambda: at(time)

    def tick(self, time, *said):
        """Return the tasks that ran to their end. `told` and `prompts` are then those of this tick alone."""
        self.set_clock(time)
        for text in said:
            self.telegram.say(text)
        self.model.requests.clear()
        known = len(self.telegram.sent)
        runs = self.desk.tick(time)
        self.told = [message.text.replace("\u2060", "") for message in self.telegram.sent[known:]]
        self.prompts = [strings(request["body"]) for request in self.model.requests]
        return sorted(run["task"] for run in runs if run["outcome"] == "done")

    def show(self, time, *command):
        return self.desk.json(*command, env={"QUIETDESK_NOW": at(time).isoformat()})

    def drafts(self):
        return [(draft.subject, draft.body) for draft in self.outside.mail.snapshot()["Drafts"]]

    def tasks(self):
        return [task["title"] for task in self.outside.todo.tasks()]


@pytest.fixture
def released(hosted, hub, telegram, clis, model, tmp_path):
    need("bwrap")
    with world.World(tmp_path, hub) as outside:
        released = ReleasedDesk(hosted, outside, telegram, model)
        hosted.staff(clis, model)
        yield released


def only(texts, words):
    """Return the one text that holds `words`."""
    holding = [text for text in texts if words in text]
    assert len(holding) == 1, f"{len(holding)} hold {words!r}: {texts}"
    return holding[0]


def test_what_was_stored_is_shown_and_looking_changes_nothing(released):
    before = released.desk.refs()
    status = released.show("08:30", "status")
    assert [question["text"] for question in status["questions"]] == ["Which restaurant for Friday?"]
    assert [reminder["text"] for reminder in status["reminders"]] == ["Call the notary."]
    assert [review["id"] for review in status["reviews"]] == [WORK, DECISION]
    assert (status["queued"], status["running"], len(status["troubles"])) == (["figures", "note"], ["chat"], 3)
    assert [budget["used"] for budget in status["budgets"]] == [EARLIER_RUNS, pytest.approx(0.0228)]
    assert len(released.show("08:30", "log", "--limit", "99")) == EARLIER_RUNS
    assert "In June." in [found["text"] for found in released.show("08:30", "search", "June")]
    assert released.show("08:30", "search", "bees") == []
    assert released.desk.refs() == before


def test_what_was_under_way_is_finished_once_and_the_rest_stays_quiet(released):
    desk, telegram = released.desk, released.telegram
    released.script(
        desk_tool("claude", "todo_add", args=["Water the ferns"]) | {"match": "Water the ferns."},
        desk_tool("claude", "todo_add", args=["Beyond the day's limit"]) | {"match": "Water the ferns."},
    )
    # A message whose run was lost, a retry, a note, the 09:00 slot, and a task that the sensors had not yet seen.
    assert released.tick("10:00") == ["chat", "figures", "note", "stretch", "watch"]
    told = released.told

    # The half-sent message goes on where it stopped, and those behind it follow.
    whole_trip = "\n".join([*released.earlier_messages.values(), *told])
    assert re.findall(r"Stage (\d+) of the trip", whole_trip) == [str(stage) for stage in range(1, 11)]
    assert whole_trip.count("We walk on.") == 700
    assert only(told, "I am adding it.")
    assert [message.address.topic for message in telegram.sent if "I have started one." in message.text] == ["42"]
    assert only(told, "weekly-review: off")
    assert only([pull.body for pull in desk.repo.pulls], "Boots and a hat.")

    # The started action is not sent again, and it counts against the day's limit of three.
    assert "unknown" in only(told, "Buy milk")
    assert released.tasks() == ["Renew passport", "Book a table", "Buy milk", "Water the ferns"]

    for old_news in ("25:00", "HTTP 404", "Which restaurant", "Noon suits me", "Call the notary", "sesame"):
        assert not [text for text in told if old_news in text]
    assert [len(issue.comments) for issue in desk.repo.issues] == [1]

    # Of all that thirteen sensors show, one item is new.
    assert re.findall(r"From (\S+), id `(.+)`", only(released.prompts, "Tell me what is new.")) == [("tasks", "3")]
    chat = only(released.prompts, "contract.txt")
    for remembered in ("allergic to sesame", "The invoice may be a duplicate.", "Add milk to my list."):
        assert remembered in chat
    assert not [prompt for prompt in released.prompts if "bees" in prompt]

    before = desk.refs()
    assert (released.tick("10:20"), released.told, released.prompts) == ([], [], [])
    assert desk.refs() == before

    # The sensors are quiet because nothing changed, not because they are broken.
    released.outside.site.pages["/prices"] = http("<p>Tea costs 9 €</p>", "text/html; charset=utf-8")
    assert released.tick("15:01") == ["inbox-triage", "watch"]
    assert only(released.told, "Call the notary.")
    status = released.show("15:02", "status")
    assert status["reminders"] == []
    assert [trouble for trouble in status["troubles"] if "sensor" in trouble] == [only(status["troubles"], "gone")]


def test_what_waited_for_the_owner_can_still_be_approved_and_answered(released):
    desk, outside = released.desk, released.outside
    released.set_clock("09:10")
    question = only(list(released.earlier_messages.values()), "Question 2 from")
    (message_id,) = (number for number, text in released.earlier_messages.items() if text == question)
    released.telegram.say("The Blue Door.", reply_to=message_id)
    desk.repo.merge(WORK, "squash")

    assert "answer" in released.tick("09:10", f"/approve {DECISION}")
    assert [prompt for prompt in released.prompts if "The Blue Door." in prompt and "Which restaurant" in prompt]
    # A message whose tick died is still unanswered, and might be a correction. So the Decision is shown again.
    assert outside.tracker.writes == []
    released.set_clock("09:12")
    released.tick("09:12", f"/approve_{DECISION}")
    # The tracker takes the comment only with the sealed sign-in.
    assert outside.tracker.writes == [("save_comment", {"issueId": "A-1", "body": "We are on it."})]
    assert released.drafts() == [("Re: Lunch on Friday?", "Noon suits me.\n\nSam")]
    assert "Lunch with Ana on Friday" in git(desk.store, "show", "main:assistant/plan.md")

    released.script(
        {"match": "contract.txt", "tool": {"name": "Bash", "input": {"command": "cat attachments/*contract.txt"}}}
    )
    assert "chat" in released.tick("10:00")
    assert only(released.prompts, "The rent is due monthly.")
    assert (len(outside.tracker.writes), len(released.drafts())) == (1, 1)
    assert released.show("10:01", "status")["questions"] == []
    facts = git(desk.store, "grep", "-h", "", "main", "--", "assistant/memory/facts")
    assert ("sesame" in facts, "Ana likes to lunch at noon." in facts, "bees" in facts) == (True, True, False)


def test_after_an_upgrade_the_workflow_triages_mail_and_a_merge_saves_the_drafts(released, hub, clis, model, tmp_path):
    need("act")
    desk, repo, outside, telegram = released.desk, released.desk.repo, released.outside, released.telegram
    outside.mail.add("Ben <ben@example.org>", "The keys", "Can I fetch them tonight?")
    # GitHub's machines lack the to-do program, and the test has no time to wait for a follow-up in chat.
    install = f'  - Install: `mkdir -p "$PREFIX/bin" && cp {outside.todo.bin}/todo "$PREFIX/bin"`\n'
    settings = (desk.path / "assistant/settings.toml").read_text() + "\n[chat]\nlinger = 0\n"
    desk.commit({"assistant/TOOLS.md": world.TOOLS + install, "assistant/settings.toml": settings})

    released.set_clock("12:35")
    desk.cli("upgrade", env={"QUIETDESK_NOW": at("12:35").isoformat()})
    upgrade = repo.pulls[-1]
    assert "from 0.1.0" in upgrade.body and "jobs/typo.md:2" in upgrade.body
    repo.merge(upgrade.number, "squash")
    desk.commit({"jobs/typo.md": None})

    machine = launcher_env(clis) | {"SSL_CERT_FILE": outside.env["SSL_CERT_FILE"]}
    actions = Actions(tmp_path, repo, hub.token, machine)
    actions.secrets |= {name: value for name, value in desk.env.items() if name in stored.SECRETS}
    actions.secrets["ANTHROPIC_API_KEY"] = ANTHROPIC_KEY
    actions.variables |= {"QUIETDESK_SCHEDULE": "on", "ANTHROPIC_BASE_URL": model.url, "TELEGRAM_API_URL": telegram.url}
    triage = [
        desk_tool("claude", "mail_search"),
        desk_tool("claude", "mail_read", id=GREETING_MAIL),
        desk_tool("claude", "mail_read", id=KEYS_MAIL),
        desk_tool("claude", "mail_draft_reply", id=GREETING_MAIL, body="Grüße zurück!"),
        desk_tool("claude", "mail_draft_reply", id=KEYS_MAIL, body="Come at [time]."),
        desk_tool("claude", "todo_add", args=["Pay invoice 42"]),
        {"text": "Two threads need you."},
    ]
    released.script(*(turn | {"match": "Go through the mail that has arrived"} for turn in triage))

    assert actions.schedule(at("12:37").isoformat()).jobs == EVERY_JOB
    read = strings([request["body"] for request in model.requests])
    assert "Schöne Grüße" in read and "Can I fetch them tonight?" in read
    assert "Two threads need you." in repo.pulls[1].body
    assert released.tasks() == ["Renew passport", "Book a table", "Buy milk", "Pay invoice 42"]
    assert released.drafts() == []

    (triaged,) = (pull for pull in repo.pulls if "Come at" in pull.body)
    released.set_clock("12:45")
    repo.merge(DECISION, "merge")
    repo.merge(triaged.number, "squash")
    assert actions.push(at("12:45").isoformat()).jobs == EVERY_JOB  # Not all that was due fitted into the first tick.
    assert sorted(released.drafts()) == [
        ("Re: Grüße", "Grüße zurück!"),
        ("Re: Lunch on Friday?", "Noon suits me.\n\nSam"),
        ("Re: The keys", "Come at [time]."),
    ]
    assert len(outside.tracker.writes) == 1
    since_upgrade = released.show("12:46", "log", "--limit", "99")[:-EARLIER_RUNS]
    ran = [row["task"] for row in since_upgrade if row["outcome"] == "done"]
    assert sorted(ran) == ["chat", "figures", "inbox-triage", "note", "stretch"]
