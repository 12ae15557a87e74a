"""A role that a failed action wakes, and that has nothing to add to the receipt."""

from rig.broker import call, tool_calls
from rig.desk import authority, job


def test_it_sends_no_message(chat, todo):
    chat.desk.commit(authority("live", ["cli.todo"]) | {"jobs/brief.md": job(enabled="false")})
    with tool_calls(chat.desk) as calls:
        call(calls, "cli.todo.done", args=["9"])
    chat.say("09:00", "Tick off the rent")
    assert "there is no task 9" in "\n".join(chat.play("09:00", actions=calls.actions, answer="I will."))

    said = chat.play("09:05", outcome="quiet", answer="", reason="It was done already.")

    assert [(run.task.kind, run.outcome) for run in chat.runs] == [("outcome", "quiet")]
    assert said == []
