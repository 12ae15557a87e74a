"""The only code that performs an effect. Any tick delivers what any other left pending."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from quietdesk.deliver import actions, asking, landing, orders, post, reviews, troubles
from quietdesk.deliver.courier import Courier, Dismissed
from quietdesk.forge.base import PullRequestsForbidden
from quietdesk.ledger.branch import Page
from quietdesk.ledger.state import State
from quietdesk.model.errors import DeskError
from quietdesk.model.report import Report
from quietdesk.office import Office


def deliver(office: Office, report: Report) -> None:
    courier = Courier(office)
    if not (pending(office, office.ledger.page().state) and courier.hire()):
        return
    failures: dict[str, DeskError] = {}

    @contextmanager
    def attempt(key: str) -> Iterator[None]:
        try:
            yield
        except DeskError as error:
            failures[key] = error
            report.warnings.append(str(error))
        except Dismissed:
            raise
        except Exception as error:  # One bad effect must not stop the rest, at this tick and every later one.
            failures[key] = DeskError(f"Quietdesk met a bug: {error!r}")
            report.warnings.append(str(failures[key]))

    def step() -> bool:
        """Do the next thing that has not already failed. One that fails holds up only those behind it."""
        for key, do in _to_do(office, courier, report):
            if key not in failures:
                with attempt(key):
                    do()
                return True
        return False

    try:
        stalled = office.ledger.page().state.stalled
        while True:
            while step():
                pass
            courier.save("Note what is undelivered", lambda page: _take_stock(page, failures, stalled, office))
            seen = office.ledger.page().state
            if step():  # Saving may have brought in another tick's effects.
                continue
            if troubles.unreported(seen) and "report" not in failures:
                with attempt("report"):
                    troubles.report(office, courier, report)
                continue
            if courier.leave(unless=partial(_arrived, seen)):
                break
    except Dismissed:
        return
    except KeyboardInterrupt:
        with suppress(DeskError, Dismissed):
            courier.leave(unless=lambda state: False)
        raise
    report.unheard = "report" in failures


def _to_do(office: Office, courier: Courier, report: Report) -> Iterator[tuple[str, Callable[[], None]]]:
    """All that is pending, the most urgent first. Things that share a key wait for each other."""
    state = office.ledger.page().state
    letters = [] if courier.tired else post.due(office, state)
    for letter in letters:
        if post.is_urgent(state, letter):
            yield letter.path, partial(post.send, office, courier, letter, report)
    for errand in state.errands:
        if errand.stage != "waiting":
            yield errand.path, partial(actions.advance, office, courier, errand, report)
    for effect in state.effects:
        yield effect.role if effect.kind == "work" else effect.run, partial(landing.land, office, courier, effect)
    for question in asking.unsettled(state):
        yield f"question {question.number}", partial(asking.settle, office, courier, question, report)
    for review in state.reviews:
        if review.is_replaced:
            yield review.branch, partial(reviews.close_replaced, office, courier, review, report)
        elif reviews.is_expired(review, office.clock()):
            yield review.branch, partial(reviews.expire, office, courier, review, report)
        elif not review.described:
            yield review.branch, partial(reviews.describe, office, courier, review, report)
    for order in state.chat.orders:
        yield order.model_dump_json(), partial(orders.obey, office, courier, order)
    for letter in letters:
        yield letter.path, partial(post.send, office, courier, letter, report)
    if post.is_untidy(office, state):
        yield "tidy", partial(post.tidy, office, courier)


def pending(office: Office, state: State) -> bool:
    now = office.clock()
    return (
        bool(state.effects or asking.unsettled(state) or state.chat.orders or post.due(office, state))
        or post.is_untidy(office, state)
        or any(not review.described or reviews.is_expired(review, now) for review in state.reviews)
        or any(errand.stage != "waiting" for errand in state.errands)
        or state.stalled
        or troubles.unreported(state)
    )


def _arrived(seen: State, state: State) -> bool:
    """Whether another tick left something since, counting on this one to deliver it."""
    parts = ("effects", "errands", "questions", "troubles", "chat")
    return any(getattr(state, part) != getattr(seen, part) for part in parts)


def _take_stock(page: Page, failures: dict[str, DeskError], stalled: bool, office: Office) -> None:
    """A passing fault is not worth a notification, so the owner hears only if it is still there next time."""
    errors = [error for key, error in failures.items() if key != "report"]
    lasting = [error for error in errors if stalled or isinstance(error, PullRequestsForbidden)]
    message = "Finished work is waiting to be delivered; nothing is lost. "
    messages = {"": message + office.secrets.redact(str(lasting[0]))} if lasting else {}
    page.state.complain_of_only("delivery", messages, office.clock())
    page.state.stalled = bool(errors)
