"""One run, from its prompt to its bundle."""

import re
import time
from pathlib import Path

from quietdesk.base.errors import DeskError
from quietdesk.base.text import one_line
from quietdesk.ledger import conversations
from quietdesk.model.bundle import MAX_ANSWER, MAX_REMARKS, Bundle, Grade
from quietdesk.work import evals
from quietdesk.work.agent import OVER_BUDGET, Prompt
from quietdesk.work.run_inputs import RunInputs
from quietdesk.work.workspace import InvalidWorkspace, put, scratch

# Prompts brought from other assistants ask for a marker. It counts only when it is the whole answer.
_MARKER = re.compile(r"[\W_]*(noop|heartbeat_ok|no_reply|silent)[\W_]*", re.IGNORECASE)


def perform(given: RunInputs, dollars: float) -> Bundle:
    bundle, tool_calls = Bundle(run=given.ticket.run, token=given.ticket.token, outcome="done"), given.tool_calls
    if dollars <= 0:
        return bundle.ended("over-budget", "Earlier runs used up the budget in BOUNDARIES.md.")
    began = time.monotonic()
    with scratch() as root:
        try:
            bundle = _attempt(given, root, bundle, dollars)
            bundle.remarks = tool_calls.remarks
            bundle.addresses = tool_calls.origins.report(bundle, given.content)
        except InvalidWorkspace as error:
            bundle = bundle.ended("blocked", str(error))
        except (DeskError, OSError) as error:
            bundle = bundle.ended("failed", str(error))
        except Exception as error:  # One run must not take the others' results, or its own spend, down with it.
            bundle = bundle.ended("failed", f"Quietdesk met a bug: {error!r}")
        finally:
            tool_calls.close()
    # The fetches come first, so that no number of denials can push them out of a receipt.
    bundle.remarks = [*tool_calls.fetches.receipt, *tool_calls.remarks][:MAX_REMARKS]
    bundle.calls, bundle.systems = dict(tool_calls.calls), tool_calls.systems
    bundle.trace, bundle.seconds = tool_calls.trace, round(time.monotonic() - began)
    return bundle.cleaned(given.agent.secrets.redact)


def _attempt(given: RunInputs, root: Path, bundle: Bundle, dollars: float) -> Bundle:
    agent, tool_calls, job = given.agent, given.tool_calls, given.tool_calls.job
    if given.fault:
        return bundle.ended("failed", given.fault)
    unheard = _listen(given, bundle)
    task, revision = conversations.transcribed(given.task, bundle.heard), given.revision
    if unheard and not any(each.text or len(each.attachments) > len(each.recordings) for each in task.said):
        bundle.answer = "\n\n".join(unheard)
        return bundle
    for each in unheard:
        tool_calls.remark(each)
    given.content.write(root)
    put(root, given.attachments)
    for edit in revision.edits if revision else ():
        put(root, {edit.path: edit.content}, [edit.path] if edit.executable else [])
    tool_calls.open()
    session = agent.session(tool_calls, root)
    session.own = [given.follow, given.memory_tools]
    told = given.prompt(task, session, given.attachments)
    starting_point = revision.briefing() if revision else given.proposed.briefing()
    told = Prompt(told.system, "\n\n".join(filter(None, [told.text, tool_calls.briefing, starting_point])))
    reply = agent.ask(job, told, session, job.timeout, dollars)
    bundle.usage = reply.usage
    if reply.fault:
        return bundle.ended("over-budget" if reply.fault == OVER_BUDGET else "failed", reply.fault)
    bundle.answer, bundle.actions = reply.answer, list(tool_calls.actions)
    bundle.requests = given.follow.wishes.model_copy(update={"memory_requests": given.memory_tools.notions})
    bundle.changes = given.content.changes(root, ignored=given.attachments)
    bundle.started_from = given.proposed.under(bundle.changes)
    if revision:
        revision.complete(bundle)
    if why := tool_calls.role.objection(job, bundle, given.content.files, agent.secrets.found_in):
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
            tool_calls.remark(f"This could not be spoken. {error}")
    return bundle


def _listen(given: RunInputs, bundle: Bundle) -> list[str]:
    """Returns why any voice note went unheard."""
    faults = []
    for message, audio in given.recordings.items():
        try:
            bundle.heard[message] = given.agent.secrets.redact(given.voice.hear(audio))
            given.tool_calls.remark(f'I heard: "{one_line(bundle.heard[message], 300)}"')
        except DeskError as error:
            faults.append(f"I could not listen to your voice note. {error}")
    return list(dict.fromkeys(faults))
