"""The runner's own account of what became of a run's actions."""

from datetime import datetime

from quietdesk.base.markdown.escaping import inert
from quietdesk.base.text import abridged, clip, code, count, fenced, one_line
from quietdesk.context import Context
from quietdesk.deliver.lease import DeliveryLease
from quietdesk.ledger import action_batches, addresses, history, outbox, seen_items
from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.ledger.state import ActionBatch
from quietdesk.model.action import texts
from quietdesk.model.chat import MessageSubject
from quietdesk.model.origins import AddressReport, FetchedPage
from quietdesk.model.pull_request_content import Result
from quietdesk.model.report import Report
from quietdesk.model.task import Task

_WORDS = {
    "failed": "Failed",
    "unknown": "Outcome unknown",
    "held": "Held",
    "withheld": "Not performed",
    "pending": "Not tried",
    "done": "Done",
    "dropped": "Left out by you",
}
_ADVICE = {
    "unknown": "See whether it happened: it will not be sent again.",
    "held": "Run the job again to look afresh.",
}
_RECALLED = 8_000
_GONE_WRONG = ("failed", "unknown", "held", "withheld")


def hand_over(ctx: Context, lease: DeliveryLease, batch: ActionBatch, report: Report) -> None:
    """It goes with the run's result if that is still to be delivered, and onto the pull request that approved it."""
    pairs = list(zip(action_batches.actions(ctx.ledger.read(), batch), batch.steps, strict=True))
    pairs.sort(key=lambda pair: pair[1].status not in _GONE_WRONG)
    lines = [
        f"{_WORDS[step.status]}: {action}. {step.remark} {_ADVICE.get(step.status, '')}".strip()
        for action, step in pairs
    ]
    role, name, now = batch.task.role, batch.task.name, ctx.clock()
    if batch.pull:
        ctx.forge.comment(batch.pull, "\n".join(f"- {inert(clip(line, 600))}" for line in abridged(lines, 50)))
    report.delivered += abridged(lines, 20)
    asked, home = batch.task.address, ctx.committed()[1].home(role)
    told = outbox.vouched(one_line(line, 600) for line in abridged(lines, 20))
    who = role if batch.task.is_message else batch.task.label

    def note(transaction: LedgerTransaction) -> None:
        state = transaction.state
        pending = next((each for each in state.pending_commits if each.run == batch.run and each.kind == "work"), None)
        if pending and not batch.reviewed:
            result = Result.model_validate_json(transaction.content(pending.path))
            result.receipt += lines
            transaction.put(pending.path, result)
        else:
            for line in abridged(lines, 10):
                state.add_highlight(role, now, f"**{name}**: {line}")
        if outgoing := None if batch.reviewed else outbox.unsent(state, batch.run):
            outbox.amend(transaction, outgoing, told)
        elif not (asked and (asked.channel, asked.chat) == ("github", str(batch.pull))):
            outgoing = outbox.tell(transaction, asked, home, f"**{who}**\n\n{told}", now, MessageSubject(role=role))
        if pairs[0][1].status in _GONE_WRONG:
            skipped = sum(step.status == "pending" for step in batch.steps)
            rest = f" Not tried because of it: {count(skipped, 'action')}." if skipped else ""
            key = f"action:{batch.path}"
            state.add_trouble(key, f"An action of {who} needs you. {lines[0]}{rest}", now, one_off=True)
            if outgoing and outgoing.to and outgoing.to.channel != "github":  # The receipt is notice enough.
                state.reported[key] = state.troubles[key]
        action_batches.remember(state, role, now, [clip(line, 300) for line in reversed(lines)])
        if batch.wake:
            _wake(transaction, batch, lines, now)
        untried = [action for action, step in pairs if step.status == "pending"]
        seen_items.offer_again(
            transaction, batch.task, {text for each in untried for text in texts(each.arguments)}, now
        )
        action_batches.archive(transaction, batch, now)

    lease.save(f"Give the receipt of {batch.run}", note)


def _wake(transaction: LedgerTransaction, batch: ActionBatch, outcomes: list[str], now: datetime) -> None:
    """Queue a run that is told what it was asked, what it answered, and what became of its actions."""
    task = batch.task
    request = fenced(clip(task.text, _RECALLED)) if task.text else f"The job {code(task.label)}. Its file says more."
    parts = [f"Earlier, your task was:\n{request}"]
    for run in history.runs(transaction, [batch.run]):
        parts.append(f"You answered, and the owner has seen this:\n{fenced(clip(run.answer, _RECALLED))}")
    parts.append("\n".join(["What became of your actions:", *abridged(outcomes, 50)]))

    performed = zip(action_batches.actions(transaction, batch), batch.steps, strict=True)
    pages = [FetchedPage(url=action.arguments["url"], text=step.page) for action, step in performed if step.page]
    _allow(transaction, pages)
    transaction.state.queue.append(
        Task(
            kind="outcome",
            role=task.role,
            name="outcome",
            due=now,
            text="\n\n".join(parts),
            pages=pages,
            depth=task.depth + 1,
            ceiling=task.ceiling,
            tools=task.tools,
            address=task.address,
        )
    )


def _allow(transaction: LedgerTransaction, pages: list[FetchedPage]) -> None:
    """An address that the owner has approved needs no second approval."""
    from quietdesk.base import web_addresses  # It imports an HTTP client, which is too slow for an idle tick.

    keys = filter(None, (web_addresses.key(fetched.url) for fetched in pages))
    addresses.enter(transaction, AddressReport(allowed=list(map(web_addresses.digest, keys))))
