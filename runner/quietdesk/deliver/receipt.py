"""The runner's own account of what became of a run's actions."""

from datetime import datetime

from quietdesk.deliver.courier import Courier
from quietdesk.ledger import addresses, errands, history, outbox, seen
from quietdesk.ledger.branch import Page
from quietdesk.ledger.state import Errand
from quietdesk.model.action import texts
from quietdesk.model.chat import About
from quietdesk.model.effects import Result
from quietdesk.model.markdown import inert
from quietdesk.model.origins import AddressReport, FetchedPage
from quietdesk.model.report import Report
from quietdesk.model.task import Task
from quietdesk.model.text import abridged, clip, code, count, fenced, one_line
from quietdesk.office import Office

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


def hand_over(office: Office, courier: Courier, errand: Errand, report: Report) -> None:
    """It goes with the run's result if that is still to be delivered, and onto the pull request that approved it."""
    pairs = list(zip(errands.actions(office.ledger.page(), errand), errand.steps, strict=True))
    pairs.sort(key=lambda pair: pair[1].status not in _GONE_WRONG)
    lines = [
        f"{_WORDS[step.status]}: {action}. {step.remark} {_ADVICE.get(step.status, '')}".strip()
        for action, step in pairs
    ]
    role, name, now = errand.task.role, errand.task.name, office.clock()
    if errand.pull:
        office.forge.comment(errand.pull, "\n".join(f"- {inert(clip(line, 600))}" for line in abridged(lines, 50)))
    report.delivered += abridged(lines, 20)
    asked, home = errand.task.address, office.committed()[1].home(role)
    told = outbox.vouched(one_line(line, 600) for line in abridged(lines, 20))
    who = role if errand.task.is_message else errand.task.label

    def note(page: Page) -> None:
        state = page.state
        effect = next((each for each in state.effects if each.run == errand.run and each.kind == "work"), None)
        if effect and not errand.reviewed:
            result = Result.model_validate_json(page.content(effect.path))
            result.receipt += lines
            page.put(effect.path, result)
        else:
            for line in abridged(lines, 10):
                state.note(role, now, f"**{name}**: {line}")
        if letter := None if errand.reviewed else outbox.unsent(state, errand.run):
            outbox.amend(page, letter, told)
        elif not (asked and (asked.channel, asked.chat) == ("github", str(errand.pull))):
            letter = outbox.tell(page, asked, home, f"**{who}**\n\n{told}", now, About(role=role))
        if pairs[0][1].status in _GONE_WRONG:
            skipped = sum(step.status == "pending" for step in errand.steps)
            rest = f" Not tried because of it: {count(skipped, 'action')}." if skipped else ""
            key = f"action:{errand.path}"
            state.complain(key, f"An action of {who} needs you. {lines[0]}{rest}", now, one_off=True)
            if letter and letter.to and letter.to.channel != "github":  # The receipt is notice enough.
                state.reported[key] = state.troubles[key]
        errands.remember(state, role, now, [clip(line, 300) for line in reversed(lines)])
        if errand.wake:
            _wake(page, errand, lines, now)
        untried = [action for action, step in pairs if step.status == "pending"]
        seen.offer_again(page, errand.task, {text for each in untried for text in texts(each.arguments)}, now)
        errands.archive(page, errand, now)

    courier.save(f"Give the receipt of {errand.run}", note)


def _wake(page: Page, errand: Errand, outcomes: list[str], now: datetime) -> None:
    """Queue a run that is told what it was asked, what it answered, and what became of its actions."""
    task = errand.task
    request = fenced(clip(task.text, _RECALLED)) if task.text else f"The job {code(task.label)}. Its file says more."
    parts = [f"Earlier, your task was:\n{request}"]
    for run in history.runs(page, [errand.run]):
        parts.append(f"You answered, and the owner has seen this:\n{fenced(clip(run.answer, _RECALLED))}")
    parts.append("\n".join(["What became of your actions:", *abridged(outcomes, 50)]))

    performed = zip(errands.actions(page, errand), errand.steps, strict=True)
    pages = [FetchedPage(url=action.arguments["url"], text=step.page) for action, step in performed if step.page]
    _allow(page, pages)
    page.state.queue.append(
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


def _allow(page: Page, pages: list[FetchedPage]) -> None:
    """An address that the owner has approved needs no second approval."""
    from quietdesk.model import links  # It imports an HTTP client, which is too slow for an idle tick.

    keys = filter(None, (links.key(fetched.url) for fetched in pages))
    addresses.enter(page, AddressReport(allowed=list(map(links.digest, keys))))
