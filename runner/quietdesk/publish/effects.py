"""Sorting what a finished run wants into what happens now, what waits for the owner, and what is only shown."""

from collections.abc import Sequence
from dataclasses import replace

from quietdesk.deliver import decision, standing
from quietdesk.desk.load import Desk
from quietdesk.ledger import errands, memories, outbox
from quietdesk.ledger.branch import Page
from quietdesk.ledger.state import Claim, Effect, Errand, State, Step
from quietdesk.model.action import Action, strictest
from quietdesk.model.bundle import Bundle, Change
from quietdesk.model.memory import Memo
from quietdesk.model.origins import FETCH
from quietdesk.model.record import Record
from quietdesk.model.run import Run
from quietdesk.model.sensing import Item
from quietdesk.model.task import MAX_DEPTH
from quietdesk.model.text import code, one_line
from quietdesk.office import Office
from quietdesk.publish import letters, result


def queue(office: Office, desk: Desk, page: Page, claim: Claim, run: Run, bundle: Bundle, memos: list[Memo]) -> None:
    role, changes = desk.roles[run.task.role], bundle.changes
    mode = strictest(claim.mode, role.mode(desk.job_of(run.task)))
    acting = bundle.actions if mode in ("review", "live") else []
    alone = [each for each in acting if mode == "live" and role.authority.decides_alone(each.tool)]
    waiting = [each for each in acting if each not in alone]
    receipt = [] if acting else [f"Would do: {each}" for each in bundle.actions]
    errands.remember(page.state, role.name, run.at, receipt)
    wake = bundle.wishes.wake and run.task.depth < MAX_DEPTH
    _send(page, run, alone, reviewed=False, wake=wake)
    revised, base, before = page.state.review(run.task.revises) if bundle.head else None, claim.base, desk
    if revised:
        base = standing.Items.of(page, revised).proposal.base
        before = replace(office.committed(base)[1], roles=desk.roles)
        if not (changes or waiting):
            receipt.append(f"Nothing would be left of pull request {revised.number}. /reject {revised.number} ends it.")
    elif bundle.head:
        receipt.append("The revision was not made, because the pull request had ended.")
        changes, waiting = [], []
    paths = [change.path for change in changes]
    # Edits belong together: a deletion without the edit that made it safe would mislead.
    if why := _uncommitted(office, desk, claim.base, changes):
        receipt.append(f"Not proposed: changes to {decision.listed(paths)}, because {why}.")
        changes, paths, waiting = [], [], [] if revised else waiting
    _send(page, run, waiting, reviewed=True, wake=wake)
    # In chat, the Decision has a message of its own.
    letters.leave(office, desk, page, run, receipt, bundle.speech)
    if memos and (letter := outbox.unsent(page.state, run.id)):
        outbox.amend(
            page, letter, "\n\n".join(["**Memory**", "\n".join(map(str, memos)), "Reply /drop N to turn one down."])
        )
    if changes:
        receipt.append(f"Waiting for your merge: changes to {decision.listed(paths)}.")
    receipt += [f"Waiting for your merge: {each}" for each in waiting]
    if changes or waiting:
        proposal = decision.compose(run, base, changes, waiting, before, office.checkout.root)
        proposal.started_from = [change for change in bundle.started_from if change.path in paths and not revised]
        effect = Effect(kind="decision", run=run.id, role=role.name, paths=paths, address=run.task.address)
        effect.revises, effect.head = (revised.branch, bundle.head) if revised else ("", "")
        _leave(page, effect, proposal)
    run = memories.for_result(run, memories.forgotten(page))
    if run.task.kind == "chat" and not (memos or _is_on_work(page.state, run)):
        for line in [f"answered: {one_line(run.task.text, 100)}", *run.remarks, *receipt]:
            page.state.note(role.name, run.at, f"**chat** {line}")
        return
    composed = result.compose(run, role, receipt, page.state.moments.pop(role.name, []), desk.settings.timezone)
    page.state.items += 1
    composed.number, composed.memos = page.state.items, memos
    _leave(page, Effect(kind="work", run=run.id, role=role.name), composed)


def _send(page: Page, run: Run, actions: Sequence[Action], *, reviewed: bool, wake: bool) -> None:
    if actions:
        steps = [Step() for _ in actions]
        items = {
            name: [Item(id=each.id, digest="", title="") for each in batch] for name, batch in run.task.items.items()
        }
        errand = Errand(
            run=run.id,
            task=run.task.model_copy(update={"items": items, "covers": [], "pages": []}),
            # A page is of no use unless the role reads it, however long the chain: the owner approves each step.
            wake=wake or any(action.tool == FETCH for action in actions),
            since=run.at,
            reviewed=reviewed,
            stage="waiting" if reviewed else "ready",
            steps=steps,
        )
        page.state.errands.append(errand)
        errands.store(page, errand, actions)


def _is_on_work(state: State, run: Run) -> bool:
    """A comment on a Work pull request is answered with a result that joins it."""
    own = [str(each.number) for each in state.reviews if (each.kind, each.role) == ("work", run.task.role)]
    return bool(run.task.address and run.task.address.channel == "github" and run.task.address.chat in own)


def _uncommitted(office: Office, desk: Desk, base: str, changes: Sequence[Change]) -> str | None:
    """In a trial, the owner's own draft would pass for the agent's edit."""
    if not (changes and any(desk is tried for tried in office.trials.values())):
        return None
    paths = [change.path for change in changes]
    seen, committed = desk.files.read(paths), office.committed(base)[1].files.read(paths)
    return next(
        (f"you have not committed {code(path)}" for path in paths if seen.get(path) != committed.get(path)), None
    )


def _leave(page: Page, effect: Effect, content: Record) -> None:
    page.state.effects.append(effect)
    page.put(effect.path, content)
