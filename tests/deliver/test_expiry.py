"""A Decision that nobody answered."""


def test_an_expiry_is_told_once_in_chat_and_stays_in_the_status(chat):
    chat.say("09:00", "Note this")
    chat.play("09:00", files={"notes/a.md": "Apples\n"})
    told = "\n".join(chat.play("2027-01-11T09:30:00Z"))
    assert 'Pull request 1, "Add notes/a.md", expired' in told
    assert chat.play("2027-01-11T10:00:00Z") == []
    status = chat.command("2027-01-11T10:01:00Z", "/status")
    assert "expired" in status and "Nothing needs you" not in status


def test_one_that_was_merged_in_time_is_not_called_expired(chat):
    chat.say("09:00", "Note this")
    chat.play("09:00", files={"notes/a.md": "Apples\n"})
    chat.desk.merge(1)
    assert "expired" not in "\n".join(chat.play("2027-01-11T09:30:00Z"))
