"""A run's actions on their way to being performed. Only what is entered here can ever happen."""

import json
from collections.abc import Sequence
from datetime import datetime

from quietdesk import schedule
from quietdesk.ledger.branch import Page
from quietdesk.ledger.history import day_file
from quietdesk.ledger.state import Errand, Moment, State
from quietdesk.model.action import Action
from quietdesk.model.record import Record

_DEEDS_KEPT = 60


class _Actions(Record):
    actions: list[Action]


def store(page: Page, errand: Errand, actions: Sequence[Action]) -> None:
    page.put(errand.path, _Actions(actions=list(actions)))


def actions(page: Page, errand: Errand) -> list[Action]:
    return _Actions.model_validate_json(page.content(errand.path)).actions


def waiting(state: State, run: str) -> Errand | None:
    """Return the actions of a run that need the owner's merge, if it has any."""
    return next((errand for errand in state.errands if errand.run == run and errand.reviewed), None)


def remove(page: Page, errand: Errand) -> None:
    page.state.errands = [each for each in page.state.errands if each.path != errand.path]
    page.writes[errand.path] = None


def archive(page: Page, errand: Errand, now: datetime) -> None:
    """Move a finished errand into the history."""
    for action, step in zip(actions(page, errand), errand.steps, strict=True):
        line = {"run": errand.run, "at": schedule.iso(now), "pull": errand.pull, **step.model_dump(exclude={"page"})}
        page.append(
            day_file("actions", errand.run), json.dumps(line | action.model_dump(include={"tool", "arguments"}))
        )
    remove(page, errand)


def remember(state: State, role: str, now: datetime, lines: Sequence[str]) -> None:
    """For the role's next prompts."""
    state.deeds[role] = [*state.deeds.get(role, []), *(Moment(at=now, text=line) for line in lines)][-_DEEDS_KEPT:]
