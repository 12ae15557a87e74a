"""/reviews, /approve, /reject and /drop."""

import re
from collections.abc import Callable
from dataclasses import replace

from quietdesk.deliver import body, reviews, standing
from quietdesk.deliver.courier import Courier
from quietdesk.forge.base import HeadMoved, PullRequest
from quietdesk.ledger import memories
from quietdesk.ledger.branch import Page
from quietdesk.ledger.chat import Order
from quietdesk.ledger.state import Review
from quietdesk.model.chat import About
from quietdesk.model.errors import DeskError
from quietdesk.model.text import abridged
from quietdesk.office import Office

Reply = Callable[[Page], tuple[str, About]]
"""Makes the change that an order calls for, and gives the words that go with it."""


def listing(office: Office, courier: Courier, order: Order) -> Reply:
    if order.words:
        shown = standing.showing(office, *_waiting(office, _named(order)))
        return lambda page: (shown.text, shown.about)
    lines = [f"- {standing.link(pull)}: {pull.title}" for pull in office.forge.waiting()]
    text = "\n".join([*abridged(lines, 50), "", "/reviews N shows one."]) if lines else "Nothing waits for you."
    return lambda page: (text, About())


def approve(office: Office, courier: Courier, order: Order) -> Reply:
    review, pull = _ours(office, _named(order))
    # A tick may have merged it and then been stopped.
    if not (pull.state == "merged" and review.vouched == pull.head):
        _must_be_open(pull)
        if (seen := _seen(office, order, pull.number)) != pull.head:
            return _show_first(office, review, pull, changed=bool(seen))

        def vouch(page: Page) -> None:
            for known in (each for each in page.state.reviews if each.branch == review.branch):
                known.vouched = pull.head
            for errand in (each for each in page.state.errands if each.run == review.landed[-1].effect.run):
                errand.task.address = order.address if errand.reviewed else errand.task.address

        courier.save(f"Take the owner's word for pull request {pull.number}", vouch)
        try:
            office.forge.merge(pull.number, pull.head)
        except HeadMoved:
            return _show_first(office, review, office.forge.get(pull.number), changed=True)
    return _ended(office, review, replace(pull, state="merged"))


def reject(office: Office, courier: Courier, order: Order) -> Reply:
    review, pull = _ours(office, _named(order))
    if pull.state != "closed":
        _must_be_open(pull)
        office.forge.close(pull.number)
    return _ended(office, review, office.forge.get(pull.number))


def drop(office: Office, courier: Courier, order: Order) -> Reply:
    if not (order.about.pull and re.fullmatch(r"#?\d{1,9}(?:(?:[\s,]|and)+#?\d{1,9})*\.?", order.words)):
        raise DeskError("Write /drop and the item's number, on the pull request or in reply to it.")
    review, pull = _waiting(office, order.about.pull)
    if order.about.run != review.landed[-1].effect.run and review.kind == "decision":
        return _show_first(office, review, pull, changed=True)
    numbers, page = sorted(set(map(int, re.findall(r"\d+", order.words)))), office.ledger.page()
    if review.kind == "decision":
        present = set(standing.Items.of(page, review).kept)
    else:
        results, memos = body.contents(page, review.landed)
        present = {each.number for each in results} | {each.number for each in memos}
    if missing := [each for each in numbers if each not in present]:
        raise DeskError(f"It has no item {missing[0]}.", f"Its items are {', '.join(map(str, sorted(present)))}.")
    if present == set(numbers):
        office.forge.close(pull.number)
        return _ended(office, review, office.forge.get(pull.number))
    if review.role not in office.committed()[1].roles:
        raise DeskError(f"{review.role} no longer works here.", f"/approve or /reject {pull.number} as a whole.")
    mirror, tip = office.branches, office.branches.fetch(pull.head)
    files, enter = (_without_items if review.kind == "decision" else _without_results)(office, review, tip, numbers)
    words = f"item{'s' if len(numbers) > 1 else ''} {', '.join(map(str, numbers))}"
    now = mirror.files(tip).read(files)
    about = About(role=review.role, run=review.landed[-1].effect.run, pull=pull.number)
    if any(now.get(path) != content for path, content in files.items()):
        mirror.push(head := mirror.commit(tip, files, f"Leave out {words}\n", office.clock()), review.branch, tip)
        # What was seen, less what the owner took out, has been seen.
        about.head = head if _seen(office, order.model_copy(update={"about": About()}), pull.number) == tip else ""

    def reply(page: Page) -> tuple[str, About]:
        if known := page.state.review(review.branch):
            enter(page, known)
            known.described, known.landed[-1].effect.address = False, order.address
        return f"Left out {words}.", about

    return reply


Edit = tuple[dict[str, bytes | None], Callable[[Page, Review], None]]


def _without_items(office: Office, review: Review, tip: str, numbers: list[int]) -> Edit:
    items = standing.Items.of(office.ledger.page(), review)
    paths = [items.kept[number].path for number in numbers]
    new = items.recomposed(office, dropping=numbers)

    def enter(page: Page, known: Review) -> None:
        effect = known.landed[-1].effect
        effect.paths = [path for path in effect.paths if path not in paths]
        page.put(effect.path, new)

    return dict.fromkeys(paths) | office.committed(new.base)[1].files.read(paths), enter


def _without_results(office: Office, review: Review, tip: str, numbers: list[int]) -> Edit:
    results, memos = body.contents(office.ledger.page(), review.landed)
    staying = {each.path: each.file() for each in results if each.number not in numbers}
    results = [each for each in results if each.number in numbers]
    days = office.branches.files(tip).read(max(each.highlights) for each in results)
    for result in results:
        link = re.escape(result.path.rpartition("/")[2].encode())
        days = {path: re.sub(rb"(?m)^.*%b\)\)\n(?:  - .*\n)*" % link, b"", text) for path, text in days.items()}
    paths = [path for memo in memos if memo.number in numbers for path in memo.files]
    before = office.branches.files(standing.fork(office, tip)).read(paths)
    # Another item may touch the same file, and what it does stays.
    others = {path: text for memo in memos if memo.number not in numbers for path, text in memo.files.items()}
    kept = {path: text.encode() if text else None for path, text in (staying | others).items() if path in paths}

    def enter(page: Page, known: Review) -> None:
        known.landed[0].effect.dropped += numbers
        memories.lift(page, [each for each in memories.forgotten(page) if each.number in numbers])

    return {**dict.fromkeys([*(each.path for each in results), *paths]), **before, **kept, **days}, enter


def _named(order: Order) -> int:
    if found := re.fullmatch(r"#?(\d{1,9})\.?", order.words):
        return int(found[1])
    if order.about.pull and not order.words:
        return order.about.pull
    raise DeskError(f"Write /{order.command} and the pull request's number.", "/reviews lists them.")


def _ours(office: Office, number: int) -> tuple[Review, PullRequest]:
    if review := next((each for each in office.ledger.page().state.reviews if each.number == number), None):
        return review, office.forge.get(number)
    raise DeskError(f"No pull request {number} of the desk's is waiting.", "/reviews lists them.")


def _waiting(office: Office, number: int) -> tuple[Review, PullRequest]:
    review, pull = _ours(office, number)
    _must_be_open(pull)
    return review, pull


def _must_be_open(pull: PullRequest) -> None:
    if pull.state != "open":
        raise DeskError(f"Pull request {pull.number} is already {pull.state}.")


def _seen(office: Office, order: Order, number: int) -> str:
    """The version that the order replies to, or else the last that the owner had been shown when sending it."""
    shown = [each for each in office.ledger.page().state.chat.shown if each.at <= order.at]
    heads = [each.head for each in shown if (each.channel, each.pull) == (order.address.channel, number)]
    if order.about.pull == number and order.about.head:
        return order.about.head if order.about.head in heads else ""
    return heads[-1] if heads else ""


def _show_first(office: Office, review: Review, pull: PullRequest, *, changed: bool) -> Reply:
    shown = standing.showing(office, review, pull)
    why = "It has changed since you saw it" if changed else "You had not been shown it here in full"
    opening = f"{why}, so nothing was done. This is how it stands." if shown.is_whole else "Nothing was done."
    return lambda page: (f"{opening}\n\n{shown.text}", shown.about)


def _ended(office: Office, review: Review, pull: PullRequest) -> Reply:
    def reply(page: Page) -> tuple[str, About]:
        reviews.settle_if_idle(review, pull, office.clock(), page)
        return f"{pull.state.capitalize()} {pull.number}: {pull.title}", About()

    return reply
