"""Performing a run's actions: in order, each at most once, and only as far as the first that goes wrong."""

import json
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING

from quietdesk.deliver import approval, receipt, reviews
from quietdesk.deliver.courier import Courier
from quietdesk.deliver.echo import Echo
from quietdesk.desk.load import Desk
from quietdesk.ledger import budget, errands, started
from quietdesk.ledger.branch import Page
from quietdesk.ledger.state import Errand, Step, Use
from quietdesk.model.action import Action, Witness
from quietdesk.model.errors import DeskError
from quietdesk.model.origins import FETCH
from quietdesk.model.report import Report
from quietdesk.model.text import clip
from quietdesk.office import Office
from quietdesk.tools import witness
from quietdesk.tools.base import OutcomeUnknown, ToolError

if TYPE_CHECKING:
    from quietdesk.tools.bench import Bench

_CRASHED = "The tick that sent it was stopped before the answer came."
_LOST = "but the ledger has no record of that, as happens when it is rewound or deleted."
_PRECEDENTS: dict[started.Precedent, Step] = {
    "action": Step(status="unknown", remark=f"An earlier tick started it, {_LOST}"),
    "occasion": Step(status="withheld", remark=f"An earlier run acted on the same slot or message, {_LOST}"),
}
_SETTLED = ("done", "dropped")
_LONGEST_PAGE = 20_000


def advance(office: Office, courier: Courier, errand: Errand, report: Report) -> None:
    if errand.stage != "finished" and _role_is_gone(office, errand):
        courier.save("Drop the actions of a role that is gone", lambda page: errands.remove(page, errand))
    elif errand.stage == "ready" and errand.since and office.clock() - errand.since > reviews.EXPIRY:
        courier.save("Give up on actions", partial(_give_up, errand))
    elif errand.stage == "merged":
        approval.take(office, courier, errand)
    elif errand.stage == "ready":
        _Performance(office, courier, errand).run()
    else:
        receipt.hand_over(office, courier, errand, report)


def _give_up(errand: Errand, page: Page) -> None:
    known = page.state.errand(errand.path)
    endings = {
        "pending": Step(status="withheld", remark=f"It could not be performed within {reviews.EXPIRY.days} days."),
        "started": Step(status="unknown", remark=_CRASHED),
    }
    known.stage, known.steps = "finished", [endings.get(step.status, step) for step in known.steps]


def _role_is_gone(office: Office, errand: Errand) -> bool:
    """A trial's role need only be in the working tree."""
    return errand.task.role not in office.committed()[1].roles and errand.run not in office.trials


class _Performance:
    def __init__(self, office: Office, courier: Courier, errand: Errand) -> None:
        self._office = office
        self._courier = courier
        self._errand = errand
        self._actions = errands.actions(office.ledger.page(), errand)
        # Only the courier marks an action as started, so a mark that it finds is a predecessor's.
        unknown = Step(status="unknown", remark=_CRASHED)
        self._steps = [unknown if step.status == "started" else step for step in errand.steps]
        self._vault = office.vault(office.ledger.page().state.vault)

    def run(self) -> None:
        with closing(self._office.bench(self._desk(), self._errand.task.role, self._vault)) as bench:
            echo = Echo(self._office, self._desk(), self._errand.task, self._vault)
            try:
                self._perform_all(bench)
            finally:
                echo.listen(
                    [each for each, step in zip(self._actions, self._steps, strict=True) if step.status == "done"]
                )
                self._courier.save(f"Note the actions of {self._errand.run}", partial(self._conclude, echo))

    def _conclude(self, echo: Echo, page: Page) -> None:
        self._write(page)
        echo.absorb(page)

    def _perform_all(self, bench: "Bench") -> None:
        changed: dict[str, str | None] | None = None
        for index, action in enumerate(self._actions):
            if self._steps[index].status == "pending":
                if self._courier.tired:
                    raise DeskError("There were too many actions for one tick.", "The next one goes on with them.")
                if why := self._objection(action):
                    self._steps[index] = Step(status="withheld", remark=why)
                    break
                changed = self._changed_targets(bench) if changed is None else changed
                held = changed.get(action.witness.subject) if action.witness else None
                self._steps[index] = Step(status="held", remark=held) if held else self._perform(bench, index)
            if self._steps[index].status not in _SETTLED and action.tool != FETCH:  # Nothing rests on a fetch.
                break
        self._errand = self._errand.model_copy(update={"stage": "finished"})
        if not self._errand.reviewed:
            self._update_witnesses(bench)

    def _desk(self) -> Desk:
        desk = self._office.trials.get(self._errand.run) or self._office.committed()[1]
        role = desk.roles[self._errand.task.role]
        errors = [each for each in desk.errors if each.file.startswith(role.folder)]
        if (
            role.broken
            or desk.is_broken(self._errand.task.key)
            or (errors and not all(role.kit.system(each.tool) for each in self._actions))
        ):
            raise DeskError("Actions are waiting for a file to be mended.", "Run `quietdesk check`.")
        return desk

    def _objection(self, action: Action) -> str | None:
        """The rules and the mode as they stand at this moment."""
        desk, task, office = self._desk(), self._errand.task, self._office
        role, job = desk.roles[task.role], desk.job_of(task)
        if (mode := role.mode(job)) not in (("review", "live") if self._errand.reviewed else ("live",)):
            return f"The mode is now {mode}."
        if not (self._errand.reviewed or role.authority.decides_alone(action.tool)):
            return "AUTHORITY.md no longer lets the role decide this alone."
        if name := office.secrets.found_in(json.dumps(action.arguments).encode()):
            return f"It holds the secret {name}."
        # With a personal token, the comment would pass for the owner's answer.
        asked = [each.issue for each in office.ledger.page().state.questions if each.answer is None]
        if (
            action.tool == "github.comment"
            and action.arguments.get("number") in asked
            and str(action.arguments.get("repo", office.github)).lower() == office.github.lower()
        ):
            return "Only the owner answers a question."
        performed = office.ledger.page().state.performed
        for rate in role.rules.rates:
            if rate.matches(action.tool) and budget.count(performed, rate, office.clock()) >= rate.amount:
                return rate.entry.denial()
        return role.denial(job, action.tool, action.arguments, write=True)

    def _changed_targets(self, bench: "Bench") -> dict[str, str | None]:
        """All are looked at before the first write, which may itself change what a later one rests on."""
        steps = [
            (each.witness, step.status) for each, step in zip(self._actions, self._steps, strict=True) if each.witness
        ]
        touched = {seen.subject for seen, status in steps if status == "done"}
        waiting = {seen.subject: seen for seen, status in steps if status == "pending" and seen.subject not in touched}
        replies: dict[str, str] = {}
        changed: dict[str, str | None] = {}
        for subject, seen in waiting.items():
            self._reach(bench, seen.tool)
            try:
                same = witness.is_unchanged(seen, self._look(bench, seen, replies))
                changed[subject] = None if same else "Its target has changed since the run read it."
            except OutcomeUnknown as error:
                raise DeskError(f"An action's target could not be looked at. {error}") from None
            except ToolError as error:
                changed[subject] = f"Its target can no longer be read. {error}"
        return changed

    def _look(self, bench: "Bench", seen: Witness, replies: dict[str, str]) -> str:
        # A witness comes from a bundle, so it gets no more trust than any other call.
        if bench.is_write(seen.tool) or bench.role.denial(None, seen.tool, seen.arguments, write=False):
            raise ToolError(f"{seen.tool} is not a read that the role may make.")
        if (key := json.dumps([seen.tool, seen.arguments])) not in replies:
            replies[key] = bench.call(seen.tool, seen.arguments)
        return replies[key]

    def _reach(self, bench: "Bench", tool: str) -> None:
        """A system that is down, or whose key another host holds, is a reason to wait and not to give up."""
        try:
            if system := bench.role.kit.system(tool):
                bench.tools(system)
        except ToolError as error:
            raise DeskError(f"Actions are waiting for {tool}. {error}") from None

    def _perform(self, bench: "Bench", index: int) -> Step:
        action = self._actions[index]
        self._reach(bench, action.tool)
        try:
            bench.validate(action.tool, action.arguments)
        except ToolError as error:
            return Step(status="failed", remark=str(error))
        self._courier.save(f"Start action {index + 1} of {self._errand.run}", partial(self._start, bench, index))
        if precedent := started.enter(self._office.parcels, self._errand, index, self._office.clock()):
            return _PRECEDENTS[precedent].model_copy()
        self._steps[index] = Step(status="started")
        try:
            reply = bench.call(action.tool, action.arguments)
        except ToolError as error:
            return Step(status="unknown" if isinstance(error, OutcomeUnknown) else "failed", remark=str(error))
        return Step(status="done", page=clip(reply, _LONGEST_PAGE) if action.tool == FETCH else "")

    def _start(self, bench: "Bench", index: int, page: Page) -> None:
        self._write(page)
        page.state.errand(self._errand.path).steps[index] = Step(status="started")
        page.state.performed.append(Use(at=self._office.clock(), role=bench.role.name, tool=self._actions[index].tool))

    def _write(self, page: Page) -> None:
        known = page.state.errand(self._errand.path)
        known.stage, known.steps = self._errand.stage, list(self._steps)
        page.state.vault |= self._vault.changed

    def _update_witnesses(self, bench: "Bench") -> None:
        """What the run has just done by itself must not hold up those of its actions that wait for the owner."""
        page = self._office.ledger.page()
        rest = next((each for each in page.state.errands if each.run == self._errand.run and each.reviewed), None)
        done = zip(self._actions, self._steps, strict=True)
        touched = {each.witness.subject for each, step in done if each.witness and step.status == "done"}
        if rest and touched:
            actions, replies = errands.actions(page, rest), dict[str, str]()
            for action in actions:
                if action.witness and action.witness.subject in touched:
                    try:
                        reply = self._look(bench, action.witness, replies)
                        action.witness.digest = witness.digest(reply, action.witness.about)
                    except ToolError:
                        continue  # It will be held, which is the safe side.
            self._courier.save("Note what the run itself changed", lambda page: errands.store(page, rest, actions))
