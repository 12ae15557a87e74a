"""Reading a source better than release 0.1.0 did wakes nobody and holds no action. The digests here are its own."""

import json

import pytest

from plan.test_news_and_follow_ups import coworker, handed
from quietdesk.ledger import seen_items
from quietdesk.model.action import Action, TargetSnapshot
from quietdesk.model.sensors import Item
from released.world import _Mailbox
from rig.listener import Site, http
from services.mcp.test_structured_replies import ANA, BEN, TOOL, answer, server  # noqa: F401

MAIL = (
    b"From: ana@example.org\r\nSubject: =?iso-8859-1?q?It=92s_due?=\r\nMessage-ID: <due@example.org>\r\n"
    b"Content-Type: text/plain; charset=iso-8859-1\r\n\r\nIt\x92s \x8040\r\n"
)
MAIL_ID = "INBOX:1000:1:69a551904df20b68"
MAIL_READ = TargetSnapshot(tool="mail.read", arguments={"id": MAIL_ID}, digest="b193e14e21665d9a8cdede7a4e755571")
FEED = '<rss version="2.0"><channel><item><title>{}</title></item></channel></rss>'


def play_as_released(desk, digests, **fields):
    """Play a run, and leave its sensor's record as release 0.1.0 would have."""
    (run,) = desk.play("08:00", **fields)
    with desk.office() as office:
        record = seen_items.SeenItems(digests=digests)
        path = seen_items.path(run.task.key, "source")
        office.ledger.update("Store old digests", lambda page: seen_items.store(page, path, "clerk", record))


@pytest.fixture
def mailbox(desk):
    with _Mailbox() as mail:
        mail.add_raw(MAIL)
        desk.env |= mail.env
        desk.commit(coworker("clerk", "review", [{"name": "source", "mail": {}}], TOOLS="- mail"))
        yield mail


def test_a_mail_that_was_seen_garbled_is_news_only_when_it_changes(desk, mailbox):
    play_as_released(desk, {MAIL_ID: "3ca42ad73535fc15"})
    assert desk.play("08:30") == []
    mailbox.imap.select("INBOX")
    mailbox.imap.uid("STORE", "1", "+FLAGS", "(Urgent)")
    assert handed(desk.play("09:00")) == [MAIL_ID]


@pytest.mark.parametrize("answered", [False, True])
def test_an_action_on_a_garbled_mail_is_held_only_if_the_mail_changed(desk, mailbox, answered):
    label = Action(tool="mail.label", arguments={"id": MAIL_ID, "label": "Bills"}, target_snapshot=MAIL_READ)
    play_as_released(desk, {MAIL_ID: "3ca42ad73535fc15"}, actions=[label])
    mailbox.imap.select("INBOX")
    if answered:
        mailbox.imap.uid("STORE", "1", "+FLAGS", "(\\Answered)")
    desk.merge(next(pull.number for pull in desk.pulls() if "/decision-" in pull.branch))
    woken = handed(desk.play("08:30") + desk.play("09:00"))
    flags = mailbox.imap.uid("FETCH", "1", "(FLAGS)")[1]
    assert ("Bills" in str(flags)) == (not answered)
    assert answered or woken == []


@pytest.mark.parametrize(
    ("kind", "template", "codec", "content_type", "words", "released"),
    [
        ("page", '<meta charset="gb2312"><p>{}', "gbk", "text/html", ("王喆", "明天"), {"page": "d816a51e9a807529"}),
        (
            "feed",
            FEED,
            "cp932",
            "text/xml; charset=Shift_JIS",
            ("①髙橋", "②"),
            {"eb33e6518585f71b": "eb33e6518585f71b"},
        ),
    ],
)
def test_a_garbled_page_or_feed_is_news_only_when_it_changes(
    desk, kind, template, codec, content_type, words, released
):
    with Site() as site:
        desk.commit(coworker("clerk", sensors=[{"name": "source", kind: f"{site.url}/"}]))
        site.pages["/"] = http(template.format(words[0]).encode(codec), content_type)
        play_as_released(desk, released)
        assert desk.play("08:30") == []
        site.pages["/"] = http(template.format(words[1]).encode(codec), content_type)
        (run,) = desk.play("09:00")
    assert [item.title for item in run.task.items["source"]] == [words[1]]


@pytest.fixture
def chats(desk, server):  # noqa: F811
    """Release 0.1.0 saw only a reply's text, so a reply with nothing else gives the items that it stored."""
    servers = {"mcpServers": {"chats": {"url": server.url, "headers": {"Authorization": "${CHATS_KEY}"}}}}
    desk.env["CHATS_KEY"] = server.headers["Authorization"]
    sensor = {"name": "source", "mcp": "chats", "tool": "list_issues"}
    tools = f"## Systems\n- mcp.chats\n\n## Reads\n- `{TOOL}`"
    desk.commit(coworker("clerk", sensors=[sensor], TOOLS=tools) | {"assistant/mcp.json": json.dumps(servers)})


def test_a_summary_that_was_seen_stands_for_its_records_only_once(desk, chats, answer):  # noqa: F811
    answer(["Retrieved 1 chats"], None)
    assert len(desk.play("08:00")) == 1
    answer(["Retrieved 1 chats"], {"chats": [ANA]})
    assert desk.play("08:30") == []
    answer(["Retrieved 1 chats"], {"chats": [BEN]})
    assert handed(desk.play("09:00")) == ["c2"]


def test_a_record_that_came_during_the_upgrade_is_the_only_news(desk, chats, answer):  # noqa: F811
    answer(["c1: Ana"], None)
    assert len(desk.play("08:00")) == 1
    answer(["c1: Ana\nc2: Ben"], {"chats": [ANA, BEN]})
    assert handed(desk.play("08:30")) == ["c2"]


def test_a_summary_that_has_been_gone_stands_for_nothing():
    record = seen_items.SeenItems(digests={"summary": "1"}, gone={"summary": "2027-01-04T08:00:00Z"})
    assert record.carry_over([Item(id="c1", digest="2", title="Ana", former={"summary": "1"})]) == []
