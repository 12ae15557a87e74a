"""Chatting through a database with the schema of Messages."""

import sys
import threading
from datetime import timedelta
from pathlib import Path

import pytest

from quietdesk.desk import settings
from quietdesk.model.chat import MAX_ATTACHMENT_BYTES
from quietdesk.services import channels
from quietdesk.services.channel import ChannelError, MessageBatch
from rig.imessage import OWNER, IMessage

COPIES = pytest.mark.parametrize("copies", [None, [1, 0], [0, 1], [1], [0]], ids=str)


@pytest.fixture
def line(tmp_path):
    with IMessage(tmp_path / "a home? 100%") as messages:
        yield messages


def connect(line, **env):
    return channels.connect(settings.parse(line.settings), line.env | env).get("imessage")


def poll(line, cursor=""):
    """From a channel of its own, as another process would."""
    return connect(line).poll(cursor, line.now)


def heard(batch):
    return [each.text for each in batch.messages]


def tell(line, text, **env):
    channel = connect(line, **env)
    return [channel.send(line.address, part) for part in channel.split(text)]


def test_it_needs_a_mac_or_a_database(line):
    assert (connect(line, IMESSAGE_DB="") is None) == (sys.platform != "darwin")


def test_only_the_owners_recent_imessages_to_the_desk_are_heard(line):
    line.say("old")
    line.now += timedelta(days=1)
    said = line.say("recent")
    line.say("from a stranger", stranger=True)
    line.record("forged", service="SMS")
    line.record("forged", service="RCS")
    line.record("in a group", group="chat1")
    line.record("Loved “recent”", associated_message_type=2000)
    line.record("began sharing a location", item_type=4)
    line.record("a notice", is_system_message=1)
    line.record("typed on the Mac, to the owner", is_from_me=1)
    line.record("", attributedBody=None)
    (message,) = connect(line).poll("", line.now + timedelta(minutes=20)).messages
    assert (message.text, message.id, message.address, message.at) == ("recent", said, line.address, line.now)


def test_polling_consumes_nothing_and_idling_stores_nothing(line):
    cursor = poll(line).cursor
    line.say("one")
    line.now += timedelta(days=9)
    line.say("two")
    files = {each: each.read_bytes() for each in (line.folder / "chat.db", line.folder / "chat.db-wal")}
    batch = poll(line, cursor)
    assert (heard(batch), poll(line, cursor)) == (["one", "two"], batch)
    assert {each: each.read_bytes() for each in files} == files
    line.say("from a stranger", stranger=True)
    assert poll(line, batch.cursor) == MessageBatch()


def test_text_is_read_from_either_column_at_any_length(line):
    texts = ["NSString + é😀", "a" * 10, "b" * 127, "c" * 128, "é" * 300, "d" * 70_000]
    for text in texts:
        line.say(text)
    line.record("", text="plain", attributedBody=None)
    line.record("", attributedBody=b"not an archive")
    assert heard(poll(line)) == [*texts, "plain"]


def test_an_address_is_matched_in_any_case(line):
    line.settings = '[imessage]\nallow_handles = ["Owner@example.com"]'
    line.record("hello", party="owner@Example.com")
    assert poll(line).messages[0].address.chat == "owner@example.com"


@COPIES
def test_each_message_is_heard_once_and_the_desk_never_hears_itself(tmp_path, copies):
    with IMessage(tmp_path, copies=copies) as line:
        line.say("yes")
        line.say("yes")
        first = poll(line)
        (sent,) = tell(line, "See https://example.com/a")
        assert (heard(first), poll(line, first.cursor)) == (["yes", "yes"], MessageBatch())
        line.say("shorter", reply_to=line.calls[0]["guids"][-1])
        line.say(line.calls[0]["text"] + " is pasted")
        reply, pasted = poll(line, first.cursor).messages
    assert (reply.text, reply.reply_to, reply.quoted) == ("shorter", sent, "See https://example.com/a")
    assert pasted.text == "See https://example.com/a  is pasted"


def test_a_second_copy_that_comes_after_a_poll_is_not_heard(tmp_path):
    with IMessage(tmp_path, copies=[1]) as line:
        line.say("hello")
        cursor = poll(line).cursor
        line.now += timedelta(seconds=2)
        line.record("hello")
        assert poll(line, cursor) == MessageBatch()


def test_history_that_is_filled_in_is_not_heard_and_a_new_database_is(line, tmp_path):
    for _ in range(3):
        line.say("hello")
    cursor = poll(line).cursor
    line.record("from years ago", date=10**17)
    assert poll(line, cursor) == MessageBatch()
    with IMessage(tmp_path / "new") as new:
        new.say("still there?")
        assert heard(poll(new, cursor)) == ["still there?"]


def test_attachments_are_fetched(line):
    line.say("look", files={"a.png": b"picture", "b.pdf": b"paper"})
    line.say("", files={"Audio Message.caf": b"sound"})
    line.record("", text="https://example.com", files=[line.file("preview", b"") | {"hide_attachment": 1}])
    batch = poll(line)
    assert heard(batch) == ["look", "", "https://example.com"]
    assert [(each.kind, connect(line).fetch(each)) for message in batch.messages for each in message.attachments] == [
        ("photo", b"picture"),
        ("document", b"paper"),
        ("voice", b"sound"),
    ]


def test_a_message_waits_a_while_for_its_download(line, tmp_path):
    channel = connect(line, HOME=str(tmp_path))
    cursor = channel.poll("", line.now).cursor
    line.record("look", files=[{"filename": "~/a.png", "transfer_name": "a.png"}])
    line.say("well?")
    assert channel.poll(cursor, line.now) == MessageBatch()
    late = channel.poll(cursor, line.now + timedelta(minutes=3))
    with pytest.raises(ChannelError, match="not downloaded") as error:
        channel.fetch(late.messages[0].attachments[0])
    assert (heard(late), error.value.lasting) == (["look", "well?"], False)
    (tmp_path / "a.png").write_bytes(b"picture")
    assert channel.fetch(channel.poll(cursor, line.now).messages[0].attachments[0]) == b"picture"


def test_a_file_past_the_limit_is_refused_whatever_its_row_says(line):
    line.record("", files=[file := line.file("film.mov", b"")])
    with Path(file["filename"]).open("wb") as film:
        film.truncate(MAX_ATTACHMENT_BYTES + 1)
    with pytest.raises(ChannelError, match="over 20 MB"):
        connect(line).fetch(poll(line).messages[0].attachments[0])


@pytest.mark.parametrize(("name", "words"), [("unreadable/chat.db", "Full Disk Access"), ("state.json", "macOS 11")])
def test_a_database_that_cannot_be_read_is_a_lasting_fault(line, name, words):
    with pytest.raises(ChannelError, match=words) as error:
        connect(line, IMESSAGE_DB=str(line.folder / name)).poll("", line.now)
    assert (error.value.lasting, error.value.__context__) == (True, None)


def test_text_is_sent_as_an_argument_in_plain_words(line):
    awkward = '-e "quoted" & back\\slash <b>'
    ids = tell(line, awkward) + tell(line, "# Plan\n- **Read** [this](https://example.com/a) `now`")
    plain = "Plan\n\n• Read this (https://example.com/a) now"
    assert [(each.id, each.text) for each in line.sent] == list(zip(ids, [awkward, plain], strict=True))
    assert len({each["script"] for each in line.calls}) == 1 and OWNER not in line.calls[0]["script"]


def test_a_long_text_is_split_with_nothing_lost(line):
    parts = [each["text"] for each in connect(line).split("word & <more> " * 700)]
    assert len(parts) == 3 and "".join(parts).split() == ["word", "&", "<more>"] * 700


def test_a_failed_send_says_whether_it_will_pass(line, tmp_path):
    def fault(words, **env):
        with pytest.raises(ChannelError, match=words) as error:
            tell(line, "hello", **env)
        return error.value

    line.refuse_sends()
    assert not fault("timed out").lasting
    line.refuse_sends(error="Not authorized to send Apple events to Messages. (-1743)")
    assert fault("Automation").lasting
    assert fault("osascript", PATH=str(tmp_path)).lasting
    assert line.sent == []
    line.configure(error=22)
    assert not fault("error 22").lasting


def test_waiting_ends_when_a_message_comes(line):
    cursor = poll(line).cursor
    assert connect(line).poll(cursor, line.now, wait=0.01) == MessageBatch()
    threading.Timer(0.05, line.say, ["hello"]).start()
    assert heard(connect(line).poll(cursor, line.now, wait=600)) == ["hello"]
