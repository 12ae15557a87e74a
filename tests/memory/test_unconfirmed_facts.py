"""A fact that is past its review date stays in use, and the desk asks once whether it still holds."""

from rig.desk import at

SESAME = "The owner is allergic to sesame."
LISBON = "The owner lives in Lisbon."


def fact(name, text, review="2027-01-03"):
    return {f"assistant/memory/facts/{name}.md": f"{text}\n\n- Review: {review}\n- About: always\n"}


def facts_in_prompt(desk, time="12:00"):
    parts = desk.json("prompt", "assistant", "--message", "Dinner?", "--now", at(time).isoformat())["parts"]
    return "".join(part["text"] for part in parts if part["name"] == "facts")


def told_at(chat, time):
    """Return what a tick sends, less the notice that the chat went unread for days."""
    return [message for message in chat.play(time) if "did not read Telegram" not in message]


def test_a_fact_past_its_date_stays_marked_and_is_asked_about_once(chat):
    desk = chat.desk
    desk.commit(fact("sesame", SESAME, review="2027-01-04"))
    assert chat.play("09:00") == []
    assert f"{SESAME} (unconfirmed since 2027-01-04)" in facts_in_prompt(desk, "2027-01-05T09:00Z")

    assert told_at(chat, "2027-01-05T09:00Z") == []
    (question,) = told_at(chat, "2027-01-05T18:00Z")
    assert SESAME in question and "/answer_1_yes" in question and chat.runs == []
    before = desk.refs()
    assert chat.play("2027-01-05T19:00Z") == [] and desk.refs() == before
    assert told_at(chat, "2027-03-01T09:00Z") == []

    assert "2027-08-28" in chat.command("2027-03-01T10:00Z", "/answer_1_yes")
    assert facts_in_prompt(desk, "2027-08-28T09:00Z").endswith(SESAME)
    (question,) = told_at(chat, "2027-08-29T18:00Z")
    assert SESAME in question


def test_facts_that_lapse_in_one_week_make_one_question_and_each_can_be_ended(chat):
    desk = chat.desk
    desk.commit(fact("sesame", SESAME) | fact("home", LISBON, review="2027-01-07"))
    (question,) = chat.play("18:00")
    asked = chat.last()
    assert f"1. {SESAME}" in question and f"2. {LISBON}" in question
    assert told_at(chat, "2027-01-08T09:00Z") == []

    for unclear in ("no", "no 3"):
        assert "which" in chat.command("2027-01-08T09:01Z", unclear, reply_to=asked)
    assert LISBON in chat.command("2027-01-08T09:02Z", "No 2", reply_to=asked)
    assert facts_in_prompt(desk, "2027-01-09T09:00Z").split("\n- ")[1:] == [SESAME]

    desk.cli("forget", "--undo", "Lisbon")
    assert LISBON in facts_in_prompt(desk)


def test_an_answer_covers_only_the_facts_that_were_shown(desk):
    for number in range(100):
        desk.write(fact(f"client-{number:02}", f"The client number {number} is invoiced on the first of each month."))
    desk.commit({})
    assert desk.play("09:00") == desk.play("10:00") == []
    (first,) = desk.json("status")["questions"]
    shown = first["text"].count("is invoiced")
    assert f"{100 - shown} more" in first["text"]

    desk.cli("answer", "1", "yes", "--now", at("11:00").isoformat())
    states = [fact["state"] for fact in desk.json("memory", "--now", at("11:00").isoformat())["facts"]]
    assert states == ["believed"] * shown + ["stale"] * (100 - shown)
    assert desk.play("12:00") == []
    (second,) = desk.json("status")["questions"]
    assert f"number {shown} is" in second["text"] and "number 0 is" not in second["text"]


def test_with_no_chat_the_question_is_an_issue_and_a_comment_answers_it(hosted):
    hosted.commit(fact("sesame", SESAME) | {"assistant/settings.toml": "[chat]\ngithub = false\n"})
    assert hosted.play("09:00") == []
    (issue,) = hosted.repo.issues
    assert SESAME in issue.body

    hosted.repo.comment(issue.number, "Yes.")
    assert hosted.play("10:00") == []
    assert issue.state == "closed" and facts_in_prompt(hosted).endswith(SESAME)


def test_an_answer_in_other_words_goes_to_the_role_that_keeps_the_fact(chat):
    chat.desk.commit(
        {"coworkers/ana/ROLE.md": "Books.", "coworkers/ana/memory/facts/a.md": f"{LISBON}\nReview: 2027-01-01"}
    )
    chat.play("18:00")
    chat.say("18:01", "No, I moved to Porto", reply_to=chat.last())
    chat.play("18:01")
    (run,) = chat.runs
    assert run.task.role == "ana" and LISBON in run.task.text and "Porto" in run.task.text


def test_with_no_digest_the_question_comes_at_once(chat):
    chat.configure('[chat]\ndigest = "off"')
    chat.desk.commit(fact("sesame", SESAME))
    (question,) = chat.play("09:00")
    assert SESAME in question and chat.play("18:00") == []
