"""Putting a role's questions to the owner, in chat or else as an issue each, and closing those that are answered."""

from quietdesk.base import schedule
from quietdesk.base.markdown.escaping import inert, quoted
from quietdesk.base.text import one_line
from quietdesk.context import Context
from quietdesk.deliver.lease import DeliveryLease
from quietdesk.ledger import outbox
from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.ledger.state import Question, State
from quietdesk.model.chat import MessageSubject
from quietdesk.model.report import Report


def unsettled(state: State) -> list[Question]:
    return [
        each
        for each in state.questions
        if not each.closed and (not each.posted or each.reminding or each.answer is not None)
    ]


def settle(ctx: Context, lease: DeliveryLease, question: Question, report: Report) -> None:
    issue, title = question.issue, f"{_heading(question, question.role)}: {one_line(question.text, 150)}"
    home = ctx.committed()[1].home(question.role)
    in_chat = question.answer is None and bool(question.address or home)
    waited = schedule.spoken((question.climbed_at or question.at) - question.at)
    still = f", still unanswered after {waited}" if question.reminding else ""
    if in_chat:
        report.delivered.append(title + still)
    elif question.answer is None and issue:
        ctx.forge.remind(
            issue, f"This has had no answer for {waited}. Comment to answer it, or close it to dismiss it."
        )
        report.delivered.append(f"{title} (issue {issue}{still})")
    elif question.answer is None:
        how = "Your first comment is the answer, and wakes them at the next tick. Close this to dismiss it."
        if question.about_facts:
            how = "Your first comment is the answer. Closing this changes nothing, and you are not asked again."
        mark = f"{question.number} {int(question.at.timestamp())}"
        issue = ctx.forge.ask(mark, inert(title), f"{quoted(question.text)}\n\n{how}")
        report.delivered.append(
            f"{title} ({f'issue {issue}' if issue else f'quietdesk answer {question.number} TEXT'}{still})"
        )
    elif issue:
        ctx.forge.thank(issue)

    def note(transaction: LedgerTransaction) -> None:
        known = next(each for each in transaction.state.questions if each.number == question.number)
        known.posted, known.issue, known.closed = True, issue, question.answer is not None
        known.reminding = known.reminding and not question.reminding
        if in_chat:
            number, asked = question.number, question.address
            verb = "Send" if asked and asked.channel == "github" else "Reply to this, or send"
            how = f"{verb} /answer {number} and your answer."
            if question.about_facts and home and home.channel == "telegram":
                how = f"Reply to this, or tap /answer_{number}_yes"
            text = f"**{_heading(question, question.job or question.role)}**{still}\n\n{question.text}\n\n{how}"
            outbox.tell(
                transaction, asked, home, text, ctx.clock(), MessageSubject(role=question.role, question=number)
            )

    lease.save(f"Deliver question {question.number}", note)


def _heading(question: Question, asker: str) -> str:
    if question.about_facts:
        return f"Question {question.number}, on memory"
    return f"Question {question.number} from {asker}"
