"""Taking in the owner's answers from the issues that hold the questions."""

from contextlib import suppress

from quietdesk.base.errors import DeskError
from quietdesk.base.text import clip, printable
from quietdesk.context import Context
from quietdesk.ledger import questions
from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.model.report import Report
from quietdesk.model.task import MAX_NOTE


def read_answers(ctx: Context, report: Report) -> None:
    answers = _fetch_answers(ctx, report)

    def record(transaction: LedgerTransaction) -> None:
        for number, answer in answers.items():
            with suppress(DeskError):  # Another tick has just taken it in.
                questions.take_issue_answer(transaction, number, answer, ctx.clock())

    ctx.ledger.update("Take in answers", record)


def _fetch_answers(ctx: Context, report: Report) -> dict[int, str]:
    """Return the answers that the forge has for open questions, by the question's number."""
    answers = {}
    for question in questions.unanswered(ctx.ledger.read().state):
        if not question.issue:
            continue
        try:
            answer = ctx.forge.read_answer(question.issue)
        except DeskError as error:
            report.warnings.append(f"Could not look for the answer to question {question.number}. {error}")
            continue
        if answer is not None:
            answers[question.number] = clip(ctx.secrets.redact(printable(answer)), MAX_NOTE)
    return answers
