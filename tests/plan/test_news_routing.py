"""Items that several coworkers sense, and questions that climb. The tests make the bundles in place of an agent."""

import json

import pytest

from plan.test_news_and_follow_ups import coworker, minutes
from quietdesk.base.git.mirror import Commit
from quietdesk.model.action import Action
from quietdesk.model.report import Report
from quietdesk.model.run_requests import RunRequests
from quietdesk.plan import requested_tasks, trials
from rig.desk import authority, bundle
from rig.listener import Site, http
from rig.tracker import Tracker
from rig.turns import desk_tool, sent

QUIET = {"outcome": "quiet", "reason": "Seen."}
NOTE = "assistant/memory/customers/acme.md"
HOUR, DAY = 60, 24 * 60


def given(runs):
    return {run.task.role: [item.id for items in run.task.items.values() for item in items] for run in runs}


def play(desk, minute, **fields):
    return given(desk.play(minutes(minute), **(fields or QUIET)))


def is_idle(desk, minute):
    before = desk.refs()
    return (play(desk, minute), desk.refs()) == ({}, before)


@pytest.fixture
def tracker(desk):
    with Tracker() as server:
        server.issues.clear()
        server.add = lambda id, title, **more: server.issues.update({id: {"id": id, "title": title, **more}})
        entry = {"url": server.url, "headers": {"Authorization": "Bearer ${TRACKER_KEY}"}}
        desk.env["TRACKER_KEY"] = server.api_key()
        files = {"assistant/mcp.json": json.dumps({"mcpServers": {"tracker": entry}}), NOTE: "# Acme\nOwner: sales"}
        sensors = [{"name": "tickets", "mcp": "tracker", "tool": "list_issues"}]
        for name, owns in {"money": "Billing\n  - Matches: invoice", "web": "Login, Search", "sales": "Trials"}.items():
            files |= coworker(name, "live", sensors, TOOLS="- mcp.tracker", RESPONSIBILITIES=f"- Owns: {owns}")
        desk.commit(files)
        yield server


@pytest.fixture
def site(desk):
    """Two coworkers at one list, each at an address of its own. "bill" is about what money owns."""
    with Site() as site:

        def show(*things, to=("money", "web")):
            records = [{"id": each, "title": "Billing" if each == "bill" else "Other"} for each in things]
            site.pages |= {f"/things?{name}": http(json.dumps(records), "application/json") for name in to}

        site.show, files = show, {}
        for name, owns in {"money": "Billing", "web": "Login"}.items():
            sensors = [{"name": "things", "json": f"{site.url}/things?{name}"}]
            files |= coworker(name, "live", sensors, RESPONSIBILITIES=f"- Owns: {owns}")
        desk.commit(files)
        show("bill")
        yield site


def test_three_coworkers_at_one_tracker_get_each_of_30_items_once_at_the_right_desk(desk, tracker, monkeypatch):
    kinds = [
        ("money", "The invoice is wrong", {}),
        ("money", "Search for a charge", {"labels": ["Billing"]}),
        ("web", "Login fails on Safari", {"description": "Acme told us."}),
        ("sales", "A question", {"description": "From ACME."}),
        ("assistant", "The office plant", {}),
        ("assistant", "Trials have no login", {}),
    ]
    wanted, got = {}, {}
    for tick in range(3):
        for number in range(10 * tick, 10 * tick + 10):
            role, title, more = kinds[number % len(kinds)]
            tracker.add(f"A-{number}", f"{title} ({number})", **more)
            wanted.setdefault(role, []).append(f"A-{number}")
        tickets = desk.plan(minutes(30 * tick))
        assert desk.plan(minutes(30 * tick + 1)) == []
        ended = [bundle(each, **QUIET) for each in tickets]
        for role, ids in given(desk.publish(minutes(30 * tick + 2), tickets, ended)).items():
            got.setdefault(role, []).extend(ids)
    assert (got, sum(map(len, got.values()))) == (wanted, 30)

    fetched, read = [], Commit.read
    monkeypatch.setattr(Commit, "read", lambda self, paths: fetched.extend(paths := list(paths)) or read(self, paths))
    assert (is_idle(desk, 100), NOTE in fetched) == (True, False)

    tracker.issues["A-4"]["labels"] = ["Billing"]
    assert (play(desk, 110), NOTE in fetched) == ({"money": ["A-4"]}, True)


def test_the_assistant_is_told_why_an_item_is_its_and_its_own_edit_is_no_news(staffed, tracker, model):
    staffed.commit({"assistant/TOOLS.md": "- mcp.tracker"} | authority("live", ["mcp.tracker"]))
    tracker.add("A-1", "The office plant")
    model.script([desk_tool("claude", "tracker_save_comment", issueId="A-1", body="Water it."), {"text": "Told them."}])
    why = staffed.cli("tick", "--why", "--now", minutes(0)).stdout
    assert "assistant woke for routed-news (1 item, by the map)." in why
    assert "Nobody on the map owns it." in sent(model)
    assert (len(tracker.issues["A-1"]["comments"]), play(staffed, 5), is_idle(staffed, 10)) == (1, {}, True)


def test_an_owners_own_edit_wakes_nobody_unless_it_gives_the_item_away(desk, tracker):
    desk.commit({"coworkers/web/AUTHORITY.md": "Mode: live\n## Decide alone\n- `mcp.tracker`"})
    tracker.add("A-1", "Login fails")
    tracker.add("A-2", "Login costs money")
    labels = [
        Action(tool="mcp.tracker.save_issue", arguments={"id": id, "labels": [label]})
        for id, label in [("A-1", "Bug"), ("A-2", "Billing")]
    ]
    assert play(desk, 0, actions=labels) == {"web": ["A-1", "A-2"]}
    assert (play(desk, 5), is_idle(desk, 10)) == ({"money": ["A-2"]}, True)


def test_with_no_ownership_each_wakes_as_before_and_a_first_map_repeats_nothing(desk, site):
    desk.commit({f"coworkers/{name}/RESPONSIBILITIES.md": "You own the queue." for name in ("money", "web")})
    site.show("bill", "x")
    assert play(desk, 0) == {"money": ["bill", "x"], "web": ["bill", "x"]}
    desk.commit({"coworkers/money/RESPONSIBILITIES.md": "Owns: Billing"})
    assert is_idle(desk, 5)
    (warning,) = [each for each in desk.json("check")["problems"] if "owns nothing" in each["message"]]
    assert warning["file"] == "coworkers/web/SENSORS.json"


def test_an_item_that_one_role_senses_is_that_roles_whoever_owns_it(desk, site):
    site.show("x", to=["money"])
    assert play(desk, 0) == {"money": ["x"], "web": ["bill"]}


def test_a_link_to_its_sensors_gives_a_role_all_that_is_nobody_elses(desk, site):
    desk.commit({"coworkers/web/RESPONSIBILITIES.md": "Owns: [The rest](SENSORS.json#things)"})
    site.show("bill", "x")
    assert play(desk, 0) == {"money": ["bill"], "web": ["x"]}


@pytest.mark.parametrize(
    ("doc", "text", "why"),
    [
        ("RITUALS", "Working hours: daily 00:00-08:10", "it is outside its working hours (daily 00:00-08:10)"),
        ("BOUNDARIES", "## Limits\n- Max LLM calls per day: 1", "it is over budget"),
    ],
)
def test_an_item_waits_for_its_owner(desk, site, doc, text, why):
    desk.commit({f"coworkers/money/{doc}.md": text})
    site.show()
    site.show("x", to=["money"])
    play(desk, 0)
    site.show("bill")
    assert (play(desk, 30), is_idle(desk, 60)) == ({}, True)
    assert desk.report.why["web"] == "did not wake: the map leaves 1 item to money"
    assert desk.report.why["money"].startswith(f"did not wake: {why[:30]}")
    assert (play(desk, 17 * HOUR), is_idle(desk, 18 * HOUR)) == ({"money": ["bill"]}, True)


@pytest.mark.parametrize(
    ("owner", "files", "why"),
    [
        ("money", {"coworkers/money/BOUNDARIES.md": "```"}, "It is money's, who has a broken file."),
        ("third", coworker("third", "off"), "It is third's, who is switched off."),
        ("third", coworker("third"), "It is third's, whose sensors do not show it."),
        ("Ana", {}, "It is about Billing, owned by Ana."),
    ],
)
def test_an_item_whose_owner_cannot_take_it_goes_to_the_assistant_once(desk, site, owner, files, why):
    desk.commit(
        files | {"coworkers/money/RESPONSIBILITIES.md": "", "assistant/WORKSPACE.md": f"- Billing (owner: {owner})"}
    )
    (run,) = desk.play(minutes(0), **QUIET)
    assert (run.task.label, [item.text.split("\n")[0] for (item,) in run.task.items.values()]) == (
        "routed-news",
        [f"({why})"],
    )
    desk.commit({"coworkers/money/BOUNDARIES.md": "Mended.", "assistant/WORKSPACE.md": "- Billing (owner: money)"})
    assert (play(desk, 5), is_idle(desk, 10)) == ({}, True)


@pytest.mark.parametrize(("failures", "role"), [(2, "money"), (3, "assistant")])
def test_an_item_waits_a_while_for_its_owners_sensor(desk, site, failures, role):
    woke = []
    for tick in range(5):
        site.show("bill")
        if tick < failures:
            site.pages["/things?money"] = http("Oops", status=500)
        woke += play(desk, 30 * tick).items()
    assert woke == [(role, ["bill"])]


def test_an_item_follows_a_change_of_owner_unless_it_is_being_dealt_with(desk, site):
    def give(name, other):
        desk.commit(
            {f"coworkers/{name}/RESPONSIBILITIES.md": "Owns: Billing", f"coworkers/{other}/RESPONSIBILITIES.md": ""}
        )

    tickets = desk.plan(minutes(0))
    give("web", "money")
    assert desk.plan(minutes(1)) == []
    desk.publish(minutes(2), tickets, [bundle(tickets[0], outcome="failed", reason="So.")])
    assert play(desk, 3, wishes=RunRequests(put_off={"bill": 2}), **QUIET) == {"web": ["bill"]}
    give("money", "web")
    assert [play(desk, tick) for tick in (60, 125)] == [{}, {"money": ["bill"]}]
    give("web", "money")
    assert is_idle(desk, 130)


def test_what_the_assistant_was_given_is_news_again_as_any_item_is(desk, site):
    site.show("x")
    again = {"assistant": ["x"]}
    assert play(desk, 0, outcome="failed", reason="So.") == again
    assert (is_idle(desk, 5), len(desk.troubles())) == (True, 1)
    assert play(desk, 10, wishes=RunRequests(put_off={"x": 1}), **QUIET) == again
    assert [play(desk, tick) for tick in (60, 70, 75)] == [{}, again, {}]
    desk.commit(authority("live"))
    assert [play(desk, tick) for tick in (80, 85)] == [again, {}]
    site.show()
    play(desk, 90)
    site.show("x")
    assert (play(desk, 200), is_idle(desk, 205), desk.troubles()) == (again, True, [])


def test_a_change_that_only_one_of_the_sensors_watches_is_still_news(desk, site):
    narrow = [{"name": "things", "json": f"{site.url}/things?money", "watch": ["title"]}]
    desk.commit({"coworkers/money/SENSORS.json": json.dumps(narrow)})
    for tick, body in [(0, "One"), (5, "Two")]:
        reply = http(json.dumps([{"id": "x", "title": "Other", "body": body}]), "application/json")
        site.pages |= dict.fromkeys(site.pages, reply)
        assert play(desk, tick) == {"assistant": ["x"]}


def test_running_a_coworker_by_hand_gives_it_only_its_own_items(desk, site):
    site.show("bill", "x")
    with desk.office() as office:
        team = office.committed()[1]
        (ticket,) = trials.claim(office, Report(), team, requested_tasks.job(office, "money", team))
    assert [item["id"] for item in desk.state()["claims"][ticket.run]["task"]["items"]["things"]] == ["bill"]


def test_with_the_assistant_off_an_item_with_no_owner_goes_to_one_watcher(desk, site):
    desk.commit(authority("off"))
    site.show("x")
    assert (play(desk, 0), is_idle(desk, 5)) == ({"money": ["x"]}, True)


def test_an_item_that_arrives_between_two_readings_still_goes_to_its_owner(desk, site):
    sensors = json.dumps([{"name": "things", "json": f"{site.url}/things"}])
    desk.commit({f"coworkers/{name}/SENSORS.json": sensors for name in ("money", "web")})
    replies = iter(["[]", *['[{"id": "x"}]'] * 2])
    site.pages["/things"] = lambda connection: connection.sendall(http(next(replies), "application/json"))
    assert play(desk, 0) == {"assistant": ["x"]}


def ask(desk, path, **files):
    team = coworker("asker", "review", RELATIONSHIPS=f"- Escalates to: {path}")
    desk.commit(team | coworker("boss", "live", RELATIONSHIPS="- Escalates to: the owner after 1 day") | files)
    desk.cli("note", "Go.", "--to", "asker", "--now", minutes(0))
    desk.play(minutes(0), wishes=RunRequests(questions=["Is it ours?"]))


def test_a_question_climbs_each_step_once_and_costs_nothing_in_between(hosted):
    ask(hosted, "boss after 4 hours")
    (issue,) = hosted.repo.issues
    assert is_idle(hosted, 4 * HOUR - 1)
    (run,) = hosted.play(minutes(4 * HOUR), answer="I believe so.")
    assert (run.task.label, run.task.ceiling, run.task.text.endswith("Is it ours?")) == (
        "boss/question-1",
        "review",
        True,
    )
    (reply,) = hosted.play(minutes(5 * HOUR), **QUIET)
    assert (reply.task.role, reply.task.text.endswith("I believe so.")) == ("asker", True)
    assert (is_idle(hosted, DAY + 3 * HOUR), issue.comments) == (True, [])

    hosted.hub.fail("POST", f"/issues/{issue.number}/comments$", after=True)
    assert [play(hosted, DAY + hours * HOUR) for hours in (4, 5)] == [{}, {}]

    assert ["no answer for 1d 4h" in each.body for each in issue.comments] == [True]
    assert (is_idle(hosted, 6 * DAY), issue.state) == (True, "open")
    hosted.repo.comment(issue.number, "Yes.")
    assert [run.task.kind for run in hosted.play(minutes(6 * DAY + 5))] == ["answer"]


def test_an_outside_person_is_asked_only_by_an_action_of_the_asker(desk, todo):
    ask(desk, "Ana after 1h", **{"coworkers/asker/TOOLS.md": desk.files()["assistant/TOOLS.md"]})
    add = Action(tool="cli.todo.add", arguments={"args": ["Ana: is it ours?"]})
    (run,) = desk.play(minutes(HOUR), actions=[add])
    assert (run.task.role, "To be put to: Ana" in run.task.text) == ("asker", True)
    assert [each["stage"] for each in desk.state()["errands"]] == ["waiting"]
    assert is_idle(desk, 2 * DAY)


def test_a_loop_ends_and_a_colleague_with_nothing_to_say_wakes_nobody(desk):
    ask(desk, "boss after 1h", **{"coworkers/boss/RELATIONSHIPS.md": "- Escalates to: asker after 1h"})
    assert [list(play(desk, hours * HOUR)) for hours in (1, 2, 3)] == [["boss"], [], []]


def test_an_answer_calls_off_a_step_that_still_waits(desk):
    ask(desk, "boss after 1h", **{"coworkers/boss/RITUALS.md": "Working hours: daily 12:00-17:00"})
    assert (play(desk, HOUR), len(desk.state()["queue"])) == ({}, 1)
    desk.cli("answer", 1, "Yes.", "--now", minutes(2 * HOUR))
    assert [list(play(desk, hours * HOUR)) for hours in (5, 50)] == [["asker"], []]


def test_the_owner_is_asked_again_in_place_of_a_colleague_who_is_off_but_not_while_paused(desk, chat):
    ask(desk, "boss after 1h", **{"coworkers/boss/AUTHORITY.md": "Mode: off"})
    chat.news()
    chat.command("08:30", "/pause")
    assert chat.play("09:30") == []
    assert "Question 1 from asker, still unanswered after 2h" in chat.command("10:00", "/resume")
    assert chat.play("12:00") == []
    chat.say("12:01", "Yes.", reply_to=chat.last("still unanswered"))
    chat.play("12:02")
    assert [run.task.kind for run in chat.runs] == ["answer"]
