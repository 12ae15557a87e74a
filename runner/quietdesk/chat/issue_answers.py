"""Taking in the owner's answers from the issues that hold the questions."""

from contextlib import suppress

from quietdesk.base.errors import DeskError
from quietdesk.base.text import clip, printable
from quietdesk.context import Context
from quietdesk.ledger import questions
from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.model.report import Report
from quietdesk.model.task import MAX_NOTE


def take_in(ctx: Context, report: Report) -> None:
    given: dict[int, str] = {}
    for question in questions.open_ones(ctx.ledger.read().state):
        try:
            if question.issue and (answer := ctx.forge.answer(question.issue)) is not None:
                given[question.number] = clip(ctx.secrets.redact(printable(answer)), MAX_NOTE)
        except DeskError as error:
            report.warnings.append(f"Could not look for the answer to question {question.number}. {error}")

    def enter(transaction: LedgerTransaction) -> None:
        for number, answer in given.items():
            with suppress(DeskError):  # Another tick has just taken it in.
                questions.take_issue_answer(transaction, number, answer, ctx.clock())

    ctx.ledger.update("Take in answers", enter)
