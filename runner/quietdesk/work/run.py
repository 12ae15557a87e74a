"""One run, from its prompt to its bundle."""

import re
import time
from pathlib import Path

from quietdesk.ledger import talks
from quietdesk.model.bundle import MAX_ANSWER, MAX_REMARKS, Bundle, Grade
from quietdesk.model.errors import DeskError
from quietdesk.model.text import one_line
from quietdesk.work import evals
from quietdesk.work.agent import OVER_BUDGET, Prompt
from quietdesk.work.assignment import Assignment
from quietdesk.work.workspace import Unacceptable, put, scratch

# Prompts brought from other assistants ask for a marker. It counts only when it is the whole answer.
_MARKER = re.compile(r"[\W_]*(noop|heartbeat_ok|no_reply|silent)[\W_]*", re.IGNORECASE)


def perform(given: Assignment, dollars: float) -> Bundle:
    bundle, hands = Bundle(run=given.ticket.run, token=given.ticket.token, outcome="done"), given.hands
    if dollars <= 0:
        return bundle.ended("over-budget", "Earlier runs used up the budget in BOUNDARIES.md.")
    began = time.monotonic()
    with scratch() as root:
        try:
            bundle = _attempt(given, root, bundle, dollars)
            bundle.remarks = hands.remarks
            bundle.addresses = hands.origins.report(bundle, given.content)
        except Unacceptable as error:
            bundle = bundle.ended("blocked", str(error))
        except (DeskError, OSError) as error:
            bundle = bundle.ended("failed", str(error))
        except Exception as error:  # One run must not take the others' results, or its own spend, down with it.
            bundle = bundle.ended("failed", f"Quietdesk met a bug: {error!r}")
        finally:
            hands.close()
    # The fetches come first, so that no number of denials can push them out of a receipt.
    bundle.remarks = [*hands.fetches.receipt, *hands.remarks][:MAX_REMARKS]
    bundle.calls, bundle.systems = dict(hands.calls), hands.systems
    bundle.trace, bundle.seconds = hands.trace, round(time.monotonic() - began)
    return bundle.cleaned(given.agent.secrets.redact)


def _attempt(given: Assignment, root: Path, bundle: Bundle, dollars: float) -> Bundle:
    agent, hands, job = given.agent, given.hands, given.hands.job
    if given.fault:
        return bundle.ended("failed", given.fault)
    unheard = _listen(given, bundle)
    task, revision = talks.transcribed(given.task, bundle.heard), given.revision
    if unheard and not any(each.text or len(each.parcels) > len(each.recordings) for each in task.said):
        bundle.answer = "\n\n".join(unheard)
        return bundle
    for each in unheard:
        hands.remark(each)
    given.content.write(root)
    put(root, given.attachments)
    for edit in revision.edits if revision else ():
        put(root, {edit.path: edit.content}, [edit.path] if edit.executable else [])
    hands.open()
    session = agent.session(hands, root)
    session.own = [given.follow, given.mind]
    told = given.prompt(task, session, given.attachments)
    starting_point = revision.briefing() if revision else given.proposed.briefing()
    told = Prompt(told.system, "\n\n".join(filter(None, [told.text, hands.briefing, starting_point])))
    reply = agent.ask(job, told, session, job.timeout, dollars)
    bundle.usage = reply.usage
    if reply.fault:
        return bundle.ended("over-budget" if reply.fault == OVER_BUDGET else "failed", reply.fault)
    bundle.answer, bundle.actions = reply.answer, list(hands.actions)
    bundle.wishes = given.follow.wishes.model_copy(update={"notions": given.mind.notions})
    bundle.changes = given.content.changes(root, ignored=given.attachments)
    bundle.started_from = given.proposed.under(bundle.changes)
    if revision:
        revision.complete(bundle)
    if why := hands.role.objection(job, bundle, given.content.files, agent.secrets.found_in):
        return bundle.ended("blocked", why)
    is_marker = len(reply.answer) < 200 and _MARKER.fullmatch(reply.answer)
    if session.noop or is_marker:
        reason = session.noop or "Nothing to report."
        if not (bundle.actions or bundle.changes):
            return bundle.ended("quiet", reason)
        if is_marker or not reply.answer.strip():
            bundle.answer = reason
    if not bundle.answer.strip():
        return bundle.ended("failed", "The agent gave an empty answer.")
    if len(reply.answer) > MAX_ANSWER:
        return bundle.ended("failed", f"The answer is longer than {MAX_ANSWER:,} characters. Ask for less.")
    if job.evals and dollars <= reply.usage.cost:
        bundle.grade = Grade(verdict="ungraded", remarks=OVER_BUDGET)
    elif job.evals:
        bundle.grade, grading = evals.grade(agent, job, reply.answer, dollars - reply.usage.cost)
        bundle.usage += grading
    if any(each.spoken for each in task.said):
        try:
            bundle.speech = given.voice.speak(agent.secrets.redact(reply.answer))
        except DeskError as error:
            hands.remark(f"This could not be spoken. {error}")
    return bundle


def _listen(given: Assignment, bundle: Bundle) -> list[str]:
    """Returns why any voice note went unheard."""
    faults = []
    for message, audio in given.recordings.items():
        try:
            bundle.heard[message] = given.agent.secrets.redact(given.voice.hear(audio))
            given.hands.remark(f'I heard: "{one_line(bundle.heard[message], 300)}"')
        except DeskError as error:
            faults.append(f"I could not listen to your voice note. {error}")
    return list(dict.fromkeys(faults))
