"""Making one Decision of a new one and those of its role that already change the same files.

Two pull requests that change one file would conflict. So the new one takes in everything that the older ones hold, as
they stand on their branches, and those are closed.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from quietdesk.deliver import decision, standing
from quietdesk.deliver.courier import Courier
from quietdesk.ledger import errands, history
from quietdesk.ledger.branch import Page
from quietdesk.ledger.state import Effect, Errand, Review, Step
from quietdesk.model import merging
from quietdesk.model.action import MAX_ACTIONS, Action
from quietdesk.model.bundle import Change
from quietdesk.model.errors import DeskError
from quietdesk.model.files import EXECUTABLE, Files
from quietdesk.model.text import code
from quietdesk.office import Office


@dataclass(frozen=True)
class _Part:
    """What one Decision brings to the combined one."""

    edits: Sequence[Change]
    started_from: Mapping[str, bytes | None]
    """By path: the content that the edit was made to."""
    actions: Sequence[Action]
    errand: Errand | None


@dataclass
class _Overlaps:
    replaced: list[tuple[Review, _Part]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """On those that stay open beside the new Decision."""


def combine(office: Office, courier: Courier, effect: Effect) -> bool:
    """Rewrite a Decision that is about to be pushed, if it meets another. Return whether the ledger was changed."""
    page = office.ledger.page()
    items = standing.Items.of_effect(page, effect)
    if items.proposal.is_combined or not (items.proposal.started_from or _overlapping(page, effect)):
        return False
    (run,) = history.runs(page, [effect.run])
    if run.task.is_import:
        return False

    base = items.proposal.base
    started_from = dict.fromkeys(effect.paths) | office.committed(base)[1].files.read(effect.paths)
    started_from |= {change.path: change.content for change in items.proposal.started_from}
    own = _Part(items.edits, started_from, items.actions, errands.waiting(page.state, effect.run))
    overlaps = _sort_overlaps(office, page, effect, own)
    parts = [*(part for _, part in overlaps.replaced), own]

    if overlaps.replaced or items.proposal.started_from:
        base = office.committed()[0]
    desk = office.committed(base)[1]
    if effect.role not in desk.roles:
        return False
    edits, clashes = _merged_edits(parts, desk.files)
    actions = _distinct_actions(parts)
    if len(overlaps.replaced) == 1 and not own.actions and edits == _merged_edits(parts[:1], desk.files)[0]:
        courier.save(f"Drop {effect.run}, which is already proposed", partial(_drop, effect))
        return True
    notes = [*_replacement_note([review for review, _ in overlaps.replaced]), *overlaps.notes]
    if clashes:
        notes.append(f"**Read {decision.listed(clashes)} with care:** two edits met in one place there.")
    proposal = decision.compose(run, base, edits, actions, desk, office.checkout.root, notes=notes)
    proposal.is_combined = True

    def store(page: Page) -> None:
        for review, _ in overlaps.replaced:
            if known := page.state.review(review.branch):
                known.is_replaced, known.described = True, False
        _join_errands(page, effect.run, [part.errand for part in parts if part.errand], actions)
        if edits or actions:
            page.state.effects[page.state.effects.index(effect)].paths = [edit.path for edit in edits]
            page.put(effect.path, proposal)
        else:
            _drop(effect, page)

    courier.save(f"Combine {effect.run} with what is already proposed", store)
    return True


def _drop(effect: Effect, page: Page) -> None:
    page.state.effects.remove(effect)
    page.writes[effect.path] = None


def _overlapping(page: Page, effect: Effect) -> list[Review]:
    """Return the other open Decisions that change any file that `effect` changes, oldest first."""
    return [
        review
        for review in page.state.open_decisions()
        if review.branch != effect.revises and set(review.landed[-1].effect.paths) & set(effect.paths)
    ]


def _sort_overlaps(office: Office, page: Page, effect: Effect, own: _Part) -> _Overlaps:
    overlaps = _Overlaps()
    for review in _overlapping(page, effect):
        pull = office.forge.find(review.branch)
        tip = office.branches.tip(review.branch)
        if tip is None or (pull and pull.state != "open"):
            continue
        part = _as_part(office, page, review, tip) if review.role == effect.role and not effect.revises else None
        if part and _actions_fit_together([own, part, *(other for _, other in overlaps.replaced)]):
            overlaps.replaced.append((review, part))
            continue
        shared = sorted(set(review.landed[-1].effect.paths) & set(effect.paths))
        name = f"Pull request {pull.number}" if pull else f"The branch {code(review.branch)}"
        overlaps.notes.append(
            f"{name} also changes {decision.listed(shared)}. Once one is merged, the other may have a conflict."
        )
    return overlaps


def _as_part(office: Office, page: Page, review: Review, tip: str) -> _Part | None:
    """Return what an open Decision holds, or None if closing it would lose something."""
    items = standing.Items.of(page, review)
    (run,) = history.runs(page, [items.proposal.run])
    is_being_revised = any(effect.revises == review.branch for effect in page.state.effects)
    touched = set(standing.touched(office, tip))
    has_other_files = bool(touched - {change.path for change in items.proposal.changes})
    if run.task.is_import or is_being_revised or has_other_files:
        return None
    try:
        actions = items.actions_at(office, tip)
    except DeskError:  # The owner's edit of an action cannot be read.
        return None
    paths = [edit.path for edit in items.edits if edit.path in touched]
    branch = office.branches.files(tip)
    contents = branch.read(paths)
    edits = [
        Change(path=path, content=contents.get(path), executable=branch.modes.get(path) == EXECUTABLE) for path in paths
    ]
    started_from = dict.fromkeys(paths) | office.branches.files(standing.fork(office, tip)).read(paths)
    return _Part(edits, started_from, actions, errands.waiting(page.state, run.id))


def _actions_fit_together(parts: Sequence[_Part]) -> bool:
    """A Decision's actions are checked against the mode and the tools of one job, so they must all be that job's."""
    jobs = {part.errand.task.key for part in parts if part.errand and part.actions}
    return len(jobs) <= 1 and sum(len(part.actions) for part in parts) <= MAX_ACTIONS


def _merged_edits(parts: Sequence[_Part], desk: Files) -> tuple[list[Change], list[str]]:
    """Return the changes to `desk` that make every part's edits, and the paths in which two edits clashed."""
    paths = sorted({edit.path for part in parts for edit in part.edits})
    stored = desk.read(paths)
    unchanged = {
        path: Change(path=path, content=stored.get(path), executable=desk.modes.get(path) == EXECUTABLE)
        for path in paths
    }
    changes, clashes = dict(unchanged), set()
    for part in parts:
        for edit in part.edits:
            merged = merging.merge(part.started_from[edit.path], changes[edit.path].content, edit.content)
            changes[edit.path] = edit.model_copy(update={"content": merged.content})
            if merged.clashed:
                clashes.add(edit.path)
    return [change for path, change in changes.items() if change != unchanged[path]], sorted(clashes)


def _distinct_actions(parts: Sequence[_Part]) -> list[Action]:
    """An action that a later run asked for again is kept once, with what that run saw of its target."""
    actions: list[Action] = []
    for part in parts:
        asked_again = [(action.tool, action.arguments) for action in part.actions]
        actions = [action for action in actions if (action.tool, action.arguments) not in asked_again]
        actions += part.actions
    return actions


def _replacement_note(replaced: Sequence[Review]) -> list[str]:
    numbers = [str(review.number) for review in replaced if review.number]
    if not numbers:
        return []
    noun = "pull request" if len(numbers) == 1 else "pull requests"
    return [f"It builds on {noun} {', '.join(numbers)}, which it replaces."]


def _join_errands(page: Page, run: str, joined: Sequence[Errand], actions: Sequence[Action]) -> None:
    for errand in joined:
        errands.remove(page, errand)
    if actions:
        wake = any(errand.wake for errand in joined)
        errand = joined[-1].model_copy(update={"run": run, "wake": wake, "steps": [Step() for _ in actions]})
        page.state.errands.append(errand)
        errands.store(page, errand, actions)
