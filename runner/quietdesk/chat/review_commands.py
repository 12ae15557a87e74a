"""/reviews, /approve, /reject and /drop."""

import re
from collections.abc import Callable
from dataclasses import replace

from quietdesk.base.errors import DeskError
from quietdesk.base.text import abridged
from quietdesk.context import Context
from quietdesk.deliver.lease import DeliveryLease
from quietdesk.deliver.pull_requests import branch_contents, lifecycle, work_text
from quietdesk.ledger import memories
from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.ledger.chat_state import PendingCommand
from quietdesk.ledger.state import Review
from quietdesk.model.chat import MessageSubject
from quietdesk.services.forge import HeadMoved, PullRequest

Reply = Callable[[LedgerTransaction], tuple[str, MessageSubject]]
"""Makes the change that an order calls for, and gives the words that go with it."""


def listing(ctx: Context, lease: DeliveryLease, order: PendingCommand) -> Reply:
    if order.words:
        shown = branch_contents.showing(ctx, *_waiting(ctx, _named(order)))
        return lambda page: (shown.text, shown.about)
    lines = [f"- {branch_contents.link(pull)}: {pull.title}" for pull in ctx.forge.waiting()]
    text = "\n".join([*abridged(lines, 50), "", "/reviews N shows one."]) if lines else "Nothing waits for you."
    return lambda page: (text, MessageSubject())


def approve(ctx: Context, lease: DeliveryLease, order: PendingCommand) -> Reply:
    review, pull = _ours(ctx, _named(order))
    # A tick may have merged it and then been stopped.
    if not (pull.state == "merged" and review.vouched == pull.head):
        _must_be_open(pull)
        if (seen := _seen(ctx, order, pull.number)) != pull.head:
            return _show_first(ctx, review, pull, changed=bool(seen))

        def vouch(transaction: LedgerTransaction) -> None:
            for known in (each for each in transaction.state.reviews if each.branch == review.branch):
                known.vouched = pull.head
            for batch in (
                each for each in transaction.state.action_batches if each.run == review.pushed[-1].commit.run
            ):
                batch.task.address = order.address if batch.reviewed else batch.task.address

        lease.save(f"Take the owner's word for pull request {pull.number}", vouch)
        try:
            ctx.forge.merge(pull.number, pull.head)
        except HeadMoved:
            return _show_first(ctx, review, ctx.forge.get(pull.number), changed=True)
    return _ended(ctx, review, replace(pull, state="merged"))


def reject(ctx: Context, lease: DeliveryLease, order: PendingCommand) -> Reply:
    review, pull = _ours(ctx, _named(order))
    if pull.state != "closed":
        _must_be_open(pull)
        ctx.forge.close(pull.number)
    return _ended(ctx, review, ctx.forge.get(pull.number))


def drop(ctx: Context, lease: DeliveryLease, order: PendingCommand) -> Reply:
    if not (order.about.pull and re.fullmatch(r"#?\d{1,9}(?:(?:[\s,]|and)+#?\d{1,9})*\.?", order.words)):
        raise DeskError("Write /drop and the item's number, on the pull request or in reply to it.")
    review, pull = _waiting(ctx, order.about.pull)
    if order.about.run != review.pushed[-1].commit.run and review.kind == "decision":
        return _show_first(ctx, review, pull, changed=True)
    numbers, transaction = sorted(set(map(int, re.findall(r"\d+", order.words)))), ctx.ledger.read()
    if review.kind == "decision":
        present = set(branch_contents.DecisionItems.of(transaction, review).kept)
    else:
        results, memory_items = work_text.contents(transaction, review.pushed)
        present = {each.number for each in results} | {each.number for each in memory_items}
    if missing := [each for each in numbers if each not in present]:
        raise DeskError(f"It has no item {missing[0]}.", f"Its items are {', '.join(map(str, sorted(present)))}.")
    if present == set(numbers):
        ctx.forge.close(pull.number)
        return _ended(ctx, review, ctx.forge.get(pull.number))
    if review.role not in ctx.committed()[1].roles:
        raise DeskError(f"{review.role} no longer works here.", f"/approve or /reject {pull.number} as a whole.")
    mirror, tip = ctx.branches, ctx.branches.fetch(pull.head)
    files, enter = (_without_items if review.kind == "decision" else _without_results)(ctx, review, tip, numbers)
    words = f"item{'s' if len(numbers) > 1 else ''} {', '.join(map(str, numbers))}"
    now = mirror.files(tip).read(files)
    about = MessageSubject(role=review.role, run=review.pushed[-1].commit.run, pull=pull.number)
    if any(now.get(path) != content for path, content in files.items()):
        mirror.push(head := mirror.commit(tip, files, f"Leave out {words}\n", ctx.clock()), review.branch, tip)
        # What was seen, less what the owner took out, has been seen.
        about.head = (
            head if _seen(ctx, order.model_copy(update={"about": MessageSubject()}), pull.number) == tip else ""
        )

    def reply(transaction: LedgerTransaction) -> tuple[str, MessageSubject]:
        if known := transaction.state.review(review.branch):
            enter(transaction, known)
            known.described, known.pushed[-1].commit.address = False, order.address
        return f"Left out {words}.", about

    return reply


Edit = tuple[dict[str, bytes | None], Callable[[LedgerTransaction, Review], None]]


def _without_items(ctx: Context, review: Review, tip: str, numbers: list[int]) -> Edit:
    items = branch_contents.DecisionItems.of(ctx.ledger.read(), review)
    paths = [items.kept[number].path for number in numbers]
    new = items.recomposed(ctx, dropping=numbers)

    def enter(transaction: LedgerTransaction, known: Review) -> None:
        pending = known.pushed[-1].commit
        pending.paths = [path for path in pending.paths if path not in paths]
        transaction.put(pending.path, new)

    return dict.fromkeys(paths) | ctx.committed(new.base)[1].files.read(paths), enter


def _without_results(ctx: Context, review: Review, tip: str, numbers: list[int]) -> Edit:
    results, memory_items = work_text.contents(ctx.ledger.read(), review.pushed)
    staying = {each.path: each.file() for each in results if each.number not in numbers}
    results = [each for each in results if each.number in numbers]
    days = ctx.branches.files(tip).read(max(each.highlights) for each in results)
    for result in results:
        link = re.escape(result.path.rpartition("/")[2].encode())
        days = {path: re.sub(rb"(?m)^.*%b\)\)\n(?:  - .*\n)*" % link, b"", text) for path, text in days.items()}
    paths = [path for memory_item in memory_items if memory_item.number in numbers for path in memory_item.files]
    before = ctx.branches.files(branch_contents.fork(ctx, tip)).read(paths)
    # Another item may touch the same file, and what it does stays.
    others = {
        path: text
        for memory_item in memory_items
        if memory_item.number not in numbers
        for path, text in memory_item.files.items()
    }
    kept = {path: text.encode() if text else None for path, text in (staying | others).items() if path in paths}

    def enter(transaction: LedgerTransaction, known: Review) -> None:
        known.pushed[0].commit.dropped += numbers
        memories.lift(transaction, [each for each in memories.forgotten(transaction) if each.number in numbers])

    return {**dict.fromkeys([*(each.path for each in results), *paths]), **before, **kept, **days}, enter


def _named(order: PendingCommand) -> int:
    if found := re.fullmatch(r"#?(\d{1,9})\.?", order.words):
        return int(found[1])
    if order.about.pull and not order.words:
        return order.about.pull
    raise DeskError(f"Write /{order.command} and the pull request's number.", "/reviews lists them.")


def _ours(ctx: Context, number: int) -> tuple[Review, PullRequest]:
    if review := next((each for each in ctx.ledger.read().state.reviews if each.number == number), None):
        return review, ctx.forge.get(number)
    raise DeskError(f"No pull request {number} of the desk's is waiting.", "/reviews lists them.")


def _waiting(ctx: Context, number: int) -> tuple[Review, PullRequest]:
    review, pull = _ours(ctx, number)
    _must_be_open(pull)
    return review, pull


def _must_be_open(pull: PullRequest) -> None:
    if pull.state != "open":
        raise DeskError(f"Pull request {pull.number} is already {pull.state}.")


def _seen(ctx: Context, order: PendingCommand, number: int) -> str:
    """The version that the order replies to, or else the last that the owner had been shown when sending it."""
    shown = [each for each in ctx.ledger.read().state.chat.shown if each.at <= order.at]
    heads = [each.head for each in shown if (each.channel, each.pull) == (order.address.channel, number)]
    if order.about.pull == number and order.about.head:
        return order.about.head if order.about.head in heads else ""
    return heads[-1] if heads else ""


def _show_first(ctx: Context, review: Review, pull: PullRequest, *, changed: bool) -> Reply:
    shown = branch_contents.showing(ctx, review, pull)
    why = "It has changed since you saw it" if changed else "You had not been shown it here in full"
    opening = f"{why}, so nothing was done. This is how it stands." if shown.is_whole else "Nothing was done."
    return lambda page: (f"{opening}\n\n{shown.text}", shown.about)


def _ended(ctx: Context, review: Review, pull: PullRequest) -> Reply:
    def reply(transaction: LedgerTransaction) -> tuple[str, MessageSubject]:
        lifecycle.settle_if_idle(review, pull, ctx.clock(), transaction)
        return f"{pull.state.capitalize()} {pull.number}: {pull.title}", MessageSubject()

    return reply
