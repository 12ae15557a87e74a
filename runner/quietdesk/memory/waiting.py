"""What the Work pull requests would do to facts, were they merged now."""

from collections.abc import Iterable, Mapping, Sequence

from quietdesk.ledger.branch import Page
from quietdesk.ledger.state import Effect
from quietdesk.memory.facts import Fact, parse
from quietdesk.model.effects import Result
from quietdesk.model.memory import Memo


def results(page: Page) -> list[Result]:
    """Return the results that are in a Work pull request, or on their way to one."""
    return results_of(page, _effects(page))


def results_of(page: Page, effects: Iterable[Effect]) -> list[Result]:
    contents = page.read(effect.path for effect in effects if effect.kind == "work")
    return [Result.model_validate_json(content) for content in contents.values()]


def _effects(page: Page) -> list[Effect]:
    landed = [each.effect for review in page.state.reviews for each in review.landed]
    return [each for each in (*landed, *page.state.effects) if each.kind == "work"]


def files(page: Page, more: Sequence[Memo] = ()) -> dict[str, str | None]:
    """By path: the new text, or None for a deletion."""
    dropped = {number for each in _effects(page) for number in each.dropped}
    memos = sorted((memo for result in results(page) for memo in result.memos), key=lambda memo: memo.number)
    return {path: text for memo in (*memos, *more) if memo.number not in dropped for path, text in memo.files.items()}


def facts(changes: Mapping[str, str | None]) -> list[Fact]:
    return [parse(path, text) for path, text in changes.items() if text]
