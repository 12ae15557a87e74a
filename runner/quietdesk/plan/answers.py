"""Taking in the owner's answers from the issues that hold the questions."""

from contextlib import suppress

from quietdesk.ledger import questions
from quietdesk.ledger.branch import Page
from quietdesk.model.errors import DeskError
from quietdesk.model.report import Report
from quietdesk.model.text import clip, printable
from quietdesk.office import Office
from quietdesk.plan.requests import MAX_NOTE


def take_in(office: Office, report: Report) -> None:
    given: dict[int, str] = {}
    for question in questions.open_ones(office.ledger.page().state):
        try:
            if question.issue and (answer := office.forge.answer(question.issue)) is not None:
                given[question.number] = clip(office.secrets.redact(printable(answer)), MAX_NOTE)
        except DeskError as error:
            report.warnings.append(f"Could not look for the answer to question {question.number}. {error}")

    def enter(page: Page) -> None:
        for number, answer in given.items():
            with suppress(DeskError):  # Another tick has just taken it in.
                questions.take_issue_answer(page, number, answer, office.clock())

    office.ledger.update("Take in answers", enter)
