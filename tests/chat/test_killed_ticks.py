"""A tick dies after each thing that it does to the world outside it."""

import itertools

import pytest

from quietdesk.base.http.attempt import Attempt
from rig.desk import bundle
from rig.memory_mirror import MemoryMirror

ANSWER = f"{'first ' * 600}\n\n{'second ' * 300}"
STEPS = 14


class Killed(BaseException):
    pass


def doomed(monkeypatch, steps):
    """Once dead, it does nothing more, whatever handlers it has."""
    done = []

    def mortal(real):
        def call(*args, **options):
            if len(done) < steps:
                result = real(*args, **options)
                done.append(real.__name__)
            if len(done) == steps:
                raise Killed
            return result

        return call

    for owner, name in ((MemoryMirror, "push"), (MemoryMirror, "overwrite"), (Attempt, "run")):
        monkeypatch.setattr(owner, name, mortal(getattr(owner, name)))
    return done


def tick(chat, time, ran):
    if tickets := chat.desk.plan(time):
        ran += tickets
        chat.desk.publish(time, tickets, [bundle(each, ANSWER) for each in tickets])


@pytest.mark.parametrize("steps", range(1, STEPS + 2))
def test_no_message_is_lost_and_none_is_run_twice(chat, monkeypatch, steps):
    chat.say("09:00", "Read this", files={"a.txt": b"Hello"})
    ran = []
    with monkeypatch.context() as patch:
        done = doomed(patch, steps)
        try:
            tick(chat, "09:00", ran)
        except Killed:
            assert steps <= STEPS
        else:
            assert len(done) == STEPS, "A step has been added or removed."
    for time in ("11:00", "11:30"):
        tick(chat, time, ran)

    assert len(ran) == 1
    (answered,) = [each for each in chat.desk.history() if each["outcome"] == "done"]
    assert answered["task"]["text"] == "Read this" and len(answered["task"]["said"][0]["parcels"]) == 1
    parts = [each.split()[0] for each in chat.news() if "try again" not in each]
    assert [part for part, _ in itertools.groupby(parts)] == ["first", "second"] and len(parts) <= 3
    assert chat.line.unconfirmed == 0 and chat.desk.state()["chat"]["letters"] == []
