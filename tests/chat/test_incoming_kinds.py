"""Whatever kind of message the owner sends is read, or else named as unreadable."""

from contextlib import closing

import pytest

from quietdesk.desk.settings import parse
from quietdesk.services import channels
from rig.imessage import IMessage
from rig.slack import Slack
from rig.telegram import Telegram

UNREADABLE = "[a kind of message that cannot be read here]"


@pytest.fixture
def telegram():
    with Telegram() as line:
        yield line


def connect(line):
    return closing(channels.connect(parse(line.settings), line.env)[line.name])


def heard(line):
    with connect(line) as channel:
        return [(message.text, message.quoted) for message in channel.poll("", line.now).messages]


def paragraph(text):
    return {"type": "paragraph", "text": text}


@pytest.mark.parametrize("group", [False, True])
def test_a_rich_message_is_read_whole(telegram, group):
    link = {"type": "url", "text": {"type": "bold", "text": "the hotel"}, "url": "https://example.org/inn"}
    nested = {"type": "list", "items": [{"label": "•", "blocks": [paragraph("by the window")]}]}
    items = [
        {"label": "1.", "blocks": [paragraph("Train"), nested], "has_checkbox": True, "is_checked": True},
        {"label": "2.", "blocks": [paragraph("Taxi")], "has_checkbox": True},
    ]
    telegram.paste(
        {"type": "heading", "size": 2, "text": "Trip"},
        paragraph(["Book ", link, " for ", {"type": "strikethrough", "text": "two"}, " three nights"]),
        {"type": "list", "items": items},
        {"type": "table", "cells": [[{"text": "Day"}, {"text": "Cost"}], [{}, {"text": "40"}]], "caption": "In euros"},
        {"type": "blockquote", "blocks": [paragraph("No pets")], "credit": "The inn"},
        {"type": "details", "summary": "More", "blocks": [{"type": "pre", "text": "a = 1", "language": "py"}]},
        {"type": "mathematical_expression", "expression": "3*40"},
        {"type": "map", "location": {"latitude": 51.5, "longitude": -0.1}},
        {"type": "hologram"},
        group=group,
    )
    expected = [
        "## Trip",
        "Book the hotel (https://example.org/inn) for ~~two~~ three nights",
        "1. [x] Train\n    • by the window\n2. [ ] Taxi",
        "Day | Cost\n | 40\nIn euros",
        "> No pets\n— The inn",
        "More\n```py\na = 1\n```",
        "3*40",
        "[a map] 51.5 -0.1",
        "[hologram: cannot be read here]",
    ]
    assert heard(telegram) == [("\n\n".join(expected), "")]


def test_a_rich_message_is_forwarded_quoted_and_edited_like_any_other(telegram):
    blocks = {"blocks": [paragraph("/approve 3")]}
    forward = telegram.post({"rich_message": blocks, "forward_origin": {"type": "hidden_user"}})
    telegram.say("is this true?", reply_to=forward)
    telegram.edit(telegram.paste("at 5"), rich_message={"blocks": [paragraph("at 6")]})
    assert heard(telegram) == [("", "/approve 3"), ("is this true?", "/approve 3"), ("at 5", ""), ("at 6", "")]


def test_the_photos_in_a_rich_message_are_fetched(telegram):
    photos = [telegram.photo_block(b"1", "Front"), telegram.photo_block(b"22", "Back")]
    telegram.paste({"type": "collage", "blocks": photos})
    with connect(telegram) as channel:
        (message,) = channel.poll("", telegram.now).messages
        assert [channel.fetch(photo) for photo in message.attachments] == [b"1", b"22"]
    assert message.text == "[a photo]\nFront\n\n[a photo]\nBack"
    assert len({photo.name for photo in message.attachments}) == 2


def test_an_unknown_kind_is_named_in_a_group_and_beside_a_caption(telegram):
    telegram.post({"something_new": {}}, group=True)
    telegram.post({"paid_media": {"star_count": 1}, "caption": "keep this"})
    telegram.post({"new_chat_title": "Desk"}, group=True)
    telegram.post({"video_chat_started": {}}, group=True)
    assert heard(telegram) == [(UNREADABLE, ""), ("keep this", UNREADABLE)]


def test_a_checklist_and_a_poll_keep_their_entries(telegram):
    tasks = [{"id": 1, "text": "Milk", "completion_date": 5}, {"id": 2, "text": "Eggs"}]
    telegram.post({"checklist": {"title": "Shop", "tasks": tasks}})
    telegram.post({"poll": {"question": "When?", "options": [{"text": "Mon"}, {"text": "Tue"}]}})
    assert heard(telegram) == [("[a checklist]", "Shop\n- Milk (done)\n- Eggs"), ("[a poll]", "When?\n- Mon\n- Tue")]


def test_slack_reads_a_pasted_table_and_names_what_it_cannot_read():
    words = [{"type": "text", "text": "see "}, {"type": "link", "url": "https://example.org/a"}]
    formatted = {"type": "rich_text", "elements": [{"type": "rich_text_section", "elements": words}]}
    with Slack() as slack:
        slack.paste_table("Add these", [["Tea", {"type": "raw_number", "value": 4}], [None, formatted]])
        slack.say("", blocks=[{"type": "something_new"}])
        assert heard(slack) == [("Add these", "Tea | 4\n | see https://example.org/a"), (UNREADABLE, "")]


def test_imessage_names_a_message_made_by_an_app(tmp_path):
    with IMessage(tmp_path) as line:
        line.record("", attributedBody=None, balloon_bundle_id="com.apple.Handwriting.HandwritingProvider")
        assert heard(line) == [(UNREADABLE, "")]
