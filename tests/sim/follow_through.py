"""The invariants of what outlasts a run: hand-offs, news, questions and reminders.

Only a run that the ledger holds as having ended well counts, so a rewind takes back whatever its lost runs asked for.
"""

import re
from collections import Counter

from sim.agent import ANSWER, PART
from sim.timetable import MOST_SKEW, REPLIES_WAIT, TELEGRAM_KEEPS

_QUESTION_PUT = re.compile(r"(?m)^\W*Question \d+ from .*\n\n(ask\d+x)")
_REMINDER_SENT = re.compile(r"(?m)^\W*Reminder\**(?: \(.*\))?: (remind\d+x)")
_CALL_NUMBER = re.compile(r"\b(?:said|idle)(\d+)")
_LAST_TRY = 2


class FollowThrough:
    def __init__(self, world, owner):
        self._world, self._owner, self._records = world, owner, world.records
        self._read = 0
        """How many of the desk's messages have been looked at."""
        self._may_repeat = {}
        """By the tag of each question and reminder that was sent: whether the desk may not know that it went."""
        self._tallied = set()

    def check(self, process):
        calls = self._good_calls(self._records.runs.values())
        self.a_question_or_reminder_comes_once_and_not_early(process)
        self.a_handoff_is_run_once_and_answered(calls)
        self.a_seen_item_wakes_nobody(calls)
        self.no_question_is_lost(calls)
        self.an_answer_reaches_its_role_once(calls)
        self.no_reminder_is_lost(calls)

    # After every process.

    def a_question_or_reminder_comes_once_and_not_early(self, process):
        world, told = self._world, self._records.told
        text, self._read = "\n".join(told[self._read :]), len(told)
        senders = [process, *world.running]
        questions, reminders = _QUESTION_PUT.findall(text), _REMINDER_SENT.findall(text)
        for tag in questions + reminders:
            assert self._may_repeat.get(tag, True), f"{tag} was sent twice."
            self._may_repeat[tag] = any(sender.may_repeat_a_message for sender in senders)
        for tag in questions:
            self._tally("questions put", tag)
        for tag in reminders:
            due = {call.reminder: call.reminder_due for call in self._good_calls(self._records.ever)}.get(tag)
            assert due, f"{tag} was sent, though its run did not end well."
            assert max(map(world.time, senders)) >= due, f"{tag} came early: it is for {due}."
            self._tally("reminders sent", tag)

    def a_handoff_is_run_once_and_answered(self, calls):
        for call in (call for call in calls if call.handoff):
            tag, colleague = call.handoff, call.colleague
            handoff = self._only_run("handoff", colleague, tag)
            if handoff is None:
                continue
            reply = self._only_run("reply", call.role, tag)
            if reply and reply["outcome"] == "done":
                (replied_to,) = self._good_calls([reply])
                parts = PART.findall(handoff.get("answer", "")) if handoff["outcome"] == "done" else []
                assert set(parts) <= set(PART.findall(replied_to.task)), f"The reply to {tag} lacks {parts}."
                self._tally("hand-offs answered", tag)

    def a_seen_item_wakes_nobody(self, calls):
        for call in calls:
            assert call.news or call.job != "news", f"{call.run} was woken with no news."
        for tag, times in self._items_seen(calls).items():
            assert times == 1, f"The item {tag} woke its job {times} times."
            self._tally("items seen", tag)

    def no_question_is_lost(self, calls):
        outbox = {letter["about"]["question"] for letter in self._records.state["chat"]["letters"]}
        for call in (call for call in calls if call.question):
            stored = self._questions(call.question)
            assert len(stored) == 1, f"The ledger holds the question {call.question} {len(stored)} times."
            (question,) = stored
            is_on_its_way = not question["posted"] or question["number"] in outbox
            is_too_old = self._world.now - call.process.began > REPLIES_WAIT - 2 * MOST_SKEW
            was_put = call.question in self._may_repeat
            assert was_put or is_on_its_way or is_too_old or question["answer"], f"{call.question} was never put."

    def an_answer_reaches_its_role_once(self, calls):
        world = self._world
        with_telegram = ANSWER.findall(str(world.telegram._pending()))
        for answer in self._owner.answers:
            if not (answer.excused or answer.tag in with_telegram or world.now - answer.at >= TELEGRAM_KEEPS):
                assert self._questions(answer.question)[0]["answer"], f"The answer {answer.tag} was lost."
        for call in (call for call in calls if call.question):
            if words := self._questions(call.question)[0]["answer"]:
                run = self._only_run("answer", call.role, call.question)
                if run and run["outcome"] == "done":
                    assert words in self._good_calls([run])[0].task, f"{run['id']} was not given the answer {words}."
                    self._tally("questions answered", call.question)
            else:
                assert not self._tasks("answer", call.role, call.question), f"{call.question} is answered and open."

    def no_reminder_is_lost(self, calls):
        waiting = {letter["reminder"] for letter in self._records.state["chat"]["letters"]}
        for tag in (call.reminder for call in calls if call.reminder):
            assert tag in waiting or tag in self._may_repeat, f"The reminder {tag} was lost."

    # When the ledger is rewound or deleted.

    def rewound(self):
        self._may_repeat = dict.fromkeys(self._may_repeat, True)
        for answer in self._owner.answers:
            answer.excused = True

    # Once the desk has caught up.

    def unseen_items(self):
        return set(self._owner.inbox.values()) - self._items_seen(self._good_calls(self._records.runs.values())).keys()

    def is_at_rest(self):
        unposted = [question for question in self._records.state["questions"] if not question["posted"]]
        return not (unposted or self.unseen_items())

    # Reading the ledger.

    def _good_calls(self, runs):
        """Return the agent's call behind each run that ended well. A work job that is run again makes several."""
        good = (run for run in runs if run["outcome"] in ("done", "quiet"))
        numbers = (_CALL_NUMBER.search(f"{run.get('answer', '')} {run.get('reason', '')}")[1] for run in good)
        return [self._world.agent.calls[int(number) - 1] for number in numbers]

    def _items_seen(self, calls):
        return Counter(tag for call in calls for tag in call.news)

    def _questions(self, tag):
        return [question for question in self._records.state["questions"] if tag in question["text"]]

    def _tasks(self, kind, role, tag):
        """Return the tasks with that tag that are queued or claimed."""
        state = self._records.state
        tasks = [*state["queue"], *(claim["task"] for claim in state["claims"].values())]
        return [task for task in tasks if _is_task(task, kind, role, tag)]

    def _only_run(self, kind, role, tag):
        """Check that a task either waits or has ended, once. Return its last run, or None while it waits."""
        waiting = self._tasks(kind, role, tag)
        runs = [run for run in self._records.runs.values() if _is_task(run["task"], kind, role, tag)]
        ended = [run for run in runs if _is_final(run)]
        given_up = [run for run in runs if run["outcome"] == "failed" and run["task"].get("failures") == _LAST_TRY]
        assert len(waiting) + len(ended) <= 1, f"The {kind} of {tag} comes to {role} twice."
        assert waiting or ended or given_up, f"The {kind} of {tag} never reached {role}."
        for call in self._good_calls(ended):
            assert call.role == role and tag in call.task, f"{call.run} was not given {tag}."
        return None if waiting else (ended or given_up)[-1]

    def _tally(self, name, tag):
        self._world.counts[name] += (name, tag) not in self._tallied
        self._tallied.add((name, tag))


def _is_task(task, kind, role, tag):
    return (task["kind"], task["role"]) == (kind, role) and tag in task.get("text", "")


def _is_final(run):
    """Return whether a run's task is not tried again. One that the budget stopped before it began still waits."""
    if run["outcome"] == "over-budget":
        return bool(run.get("usage", {}).get("cost"))
    return run["outcome"] != "failed"
