"""Posting to a stand-in for Slack."""

import pytest

from quietdesk.base.errors import OutcomeUnknown, ToolError
from quietdesk.model.action import Action
from quietdesk.services.slack.tools import SlackTools
from rig.desk import authority, job
from rig.listener import dead_port, http
from rig.slack import TOKEN, Slack, answer

HELLO = {"channel": "#team", "body": "Hello"}


def test_a_post_is_an_action_that_can_neither_ping_nor_unfurl(desk):
    with Slack(answer(ok=True, ts="2.2")) as slack:
        desk.env |= slack.env
        desk.commit({"assistant/TOOLS.md": "- slack", "jobs/brief.md": job()} | authority("live", ["slack.post"]))
        arguments = {"channel": "#team", "body": "<!channel> Q&A", "thread": "1.1"}
        desk.plan("07:00")
        desk.play("08:00", actions=[Action(tool="slack.post", arguments=arguments)])
    message = {"channel": "#team", "text": "&lt;!channel&gt; Q&amp;A", "thread_ts": "1.1", "parse": "none"}
    off = dict.fromkeys(("link_names", "unfurl_links", "unfurl_media"), False)
    assert slack.requests == [("/api/chat.postMessage", f"Bearer {TOKEN}", message | off)]


@pytest.mark.parametrize(
    ("reply", "kind", "words"),
    [
        (answer(ok=False, error="not_in_channel"), ToolError, "Invite the bot"),
        (http("", status=429, Retry_After=30), ToolError, "30 seconds"),
        (answer(ok=False, error="internal_error"), OutcomeUnknown, "internal_error"),
        (http("", status=503), OutcomeUnknown, "503"),
        (http("<html>"), OutcomeUnknown, "no proper answer"),
        (b"", OutcomeUnknown, "no proper answer"),
    ],
)
def test_a_refusal_is_told_from_an_unknown_outcome_and_neither_is_repeated(reply, kind, words):
    with Slack(reply) as slack, pytest.raises(ToolError, match=words) as error:
        SlackTools(slack.env).call("slack.post", HELLO)
    assert (error.type is OutcomeUnknown, len(slack.requests)) == (kind is OutcomeUnknown, 1)


def test_a_server_that_cannot_be_reached_got_nothing():
    with dead_port() as port, pytest.raises(ToolError) as error:
        SlackTools({"SLACK_BOT_TOKEN": TOKEN, "SLACK_API_URL": f"http://127.0.0.1:{port}"}).call("slack.post", HELLO)
    assert error.type is ToolError
