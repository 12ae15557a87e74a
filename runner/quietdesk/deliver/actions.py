"""Performing a run's actions: in order, each at most once, and only as far as the first that goes wrong."""

import json
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING

from quietdesk.base.errors import DeskError, OutcomeUnknown, ToolError
from quietdesk.base.text import clip
from quietdesk.context import Context
from quietdesk.deliver import approval, receipts
from quietdesk.deliver.lease import DeliveryLease
from quietdesk.deliver.own_edits import OwnEdits
from quietdesk.deliver.pull_requests import lifecycle
from quietdesk.desk.load import Desk
from quietdesk.ledger import action_batches, budget, started_actions
from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.ledger.state import ActionBatch, ActionStatus, ToolUse
from quietdesk.model.action import Action, TargetSnapshot
from quietdesk.model.origins import FETCH
from quietdesk.model.report import Report
from quietdesk.services import target_snapshots

if TYPE_CHECKING:
    from quietdesk.services.tool_router import ToolRouter

_CRASHED = "The tick that sent it was stopped before the answer came."
_LOST = "but the ledger has no record of that, as happens when it is rewound or deleted."
_PRECEDENTS: dict[started_actions.Precedent, ActionStatus] = {
    "action": ActionStatus(status="unknown", remark=f"An earlier tick started it, {_LOST}"),
    "occasion": ActionStatus(status="withheld", remark=f"An earlier run acted on the same slot or message, {_LOST}"),
}
_SETTLED = ("done", "dropped")
_LONGEST_PAGE = 20_000


def advance(ctx: Context, lease: DeliveryLease, batch: ActionBatch, report: Report) -> None:
    if batch.stage != "finished" and _role_is_gone(ctx, batch):
        lease.save(
            "Drop the actions of a role that is gone", lambda transaction: action_batches.remove(transaction, batch)
        )
    elif batch.stage == "ready" and batch.since and ctx.clock() - batch.since > lifecycle.EXPIRY:
        lease.save("Give up on actions", partial(_give_up, batch))
    elif batch.stage == "merged":
        approval.take(ctx, lease, batch)
    elif batch.stage == "ready":
        _Performance(ctx, lease, batch).run()
    else:
        receipts.hand_over(ctx, lease, batch, report)


def _give_up(batch: ActionBatch, transaction: LedgerTransaction) -> None:
    known = transaction.state.action_batch(batch.path)
    endings = {
        "pending": ActionStatus(
            status="withheld", remark=f"It could not be performed within {lifecycle.EXPIRY.days} days."
        ),
        "started": ActionStatus(status="unknown", remark=_CRASHED),
    }
    known.stage, known.steps = "finished", [endings.get(step.status, step) for step in known.steps]


def _role_is_gone(ctx: Context, batch: ActionBatch) -> bool:
    """A trial's role need only be in the working tree."""
    return batch.task.role not in ctx.committed()[1].roles and batch.run not in ctx.trials


class _Performance:
    def __init__(self, ctx: Context, lease: DeliveryLease, batch: ActionBatch) -> None:
        self._ctx = ctx
        self._lease = lease
        self._batch = batch
        self._actions = action_batches.actions(ctx.ledger.read(), batch)
        # Only the courier marks an action as started, so a mark that it finds is a predecessor's.
        unknown = ActionStatus(status="unknown", remark=_CRASHED)
        self._steps = [unknown if step.status == "started" else step for step in batch.steps]
        self._vault = ctx.vault(ctx.ledger.read().state.vault)

    def run(self) -> None:
        with closing(self._ctx.tool_router(self._desk(), self._batch.task.role, self._vault)) as tool_router:
            echo = OwnEdits(self._ctx, self._desk(), self._batch.task, self._vault)
            try:
                self._perform_all(tool_router)
            finally:
                echo.listen(
                    [each for each, step in zip(self._actions, self._steps, strict=True) if step.status == "done"]
                )
                self._lease.save(f"Note the actions of {self._batch.run}", partial(self._conclude, echo))

    def _conclude(self, echo: OwnEdits, transaction: LedgerTransaction) -> None:
        self._write(transaction)
        echo.absorb(transaction)

    def _perform_all(self, tool_router: "ToolRouter") -> None:
        changed: dict[str, str | None] | None = None
        for index, action in enumerate(self._actions):
            if self._steps[index].status == "pending":
                if self._lease.out_of_time:
                    raise DeskError("There were too many actions for one tick.", "The next one goes on with them.")
                if why := self._objection(action):
                    self._steps[index] = ActionStatus(status="withheld", remark=why)
                    break
                changed = self._changed_targets(tool_router) if changed is None else changed
                held = changed.get(action.target_snapshot.subject) if action.target_snapshot else None
                self._steps[index] = (
                    ActionStatus(status="held", remark=held) if held else self._perform(tool_router, index)
                )
            if self._steps[index].status not in _SETTLED and action.tool != FETCH:  # Nothing rests on a fetch.
                break
        self._batch = self._batch.model_copy(update={"stage": "finished"})
        if not self._batch.reviewed:
            self._update_witnesses(tool_router)

    def _desk(self) -> Desk:
        desk = self._ctx.trials.get(self._batch.run) or self._ctx.committed()[1]
        role = desk.roles[self._batch.task.role]
        errors = [each for each in desk.errors if each.file.startswith(role.folder)]
        if (
            role.broken
            or desk.is_broken(self._batch.task.key)
            or (errors and not all(role.tool_grants.system(each.tool) for each in self._actions))
        ):
            raise DeskError("Actions are waiting for a file to be mended.", "Run `quietdesk check`.")
        return desk

    def _objection(self, action: Action) -> str | None:
        """The rules and the mode as they stand at this moment."""
        desk, task, ctx = self._desk(), self._batch.task, self._ctx
        role, job = desk.roles[task.role], desk.job_of(task)
        if (mode := role.mode(job)) not in (("review", "live") if self._batch.reviewed else ("live",)):
            return f"The mode is now {mode}."
        if not (self._batch.reviewed or role.authority.decides_alone(action.tool)):
            return "AUTHORITY.md no longer lets the role decide this alone."
        if name := ctx.secrets.found_in(json.dumps(action.arguments).encode()):
            return f"It holds the secret {name}."
        # With a personal token, the comment would pass for the owner's answer.
        asked = [each.issue for each in ctx.ledger.read().state.questions if each.answer is None]
        if (
            action.tool == "github.comment"
            and action.arguments.get("number") in asked
            and str(action.arguments.get("repo", ctx.github)).lower() == ctx.github.lower()
        ):
            return "Only the owner answers a question."
        performed = ctx.ledger.read().state.performed
        for rate in role.rules.rates:
            if rate.matches(action.tool) and budget.count(performed, rate, ctx.clock()) >= rate.amount:
                return rate.entry.denial()
        return role.denial(job, action.tool, action.arguments, write=True)

    def _changed_targets(self, tool_router: "ToolRouter") -> dict[str, str | None]:
        """All are looked at before the first write, which may itself change what a later one rests on."""
        steps = [
            (each.target_snapshot, step.status)
            for each, step in zip(self._actions, self._steps, strict=True)
            if each.target_snapshot
        ]
        touched = {seen.subject for seen, status in steps if status == "done"}
        waiting = {seen.subject: seen for seen, status in steps if status == "pending" and seen.subject not in touched}
        replies: dict[str, str] = {}
        changed: dict[str, str | None] = {}
        for subject, seen in waiting.items():
            self._reach(tool_router, seen.tool)
            try:
                same = target_snapshots.is_unchanged(seen, self._look(tool_router, seen, replies))
                changed[subject] = None if same else "Its target has changed since the run read it."
            except OutcomeUnknown as error:
                raise DeskError(f"An action's target could not be looked at. {error}") from None
            except ToolError as error:
                changed[subject] = f"Its target can no longer be read. {error}"
        return changed

    def _look(self, tool_router: "ToolRouter", seen: TargetSnapshot, replies: dict[str, str]) -> str:
        # A witness comes from a bundle, so it gets no more trust than any other call.
        if tool_router.is_write(seen.tool) or tool_router.role.denial(None, seen.tool, seen.arguments, write=False):
            raise ToolError(f"{seen.tool} is not a read that the role may make.")
        if (key := json.dumps([seen.tool, seen.arguments])) not in replies:
            replies[key] = tool_router.call(seen.tool, seen.arguments)
        return replies[key]

    def _reach(self, tool_router: "ToolRouter", tool: str) -> None:
        """A system that is down, or whose key another host holds, is a reason to wait and not to give up."""
        try:
            if system := tool_router.role.tool_grants.system(tool):
                tool_router.tools(system)
        except ToolError as error:
            raise DeskError(f"Actions are waiting for {tool}. {error}") from None

    def _perform(self, tool_router: "ToolRouter", index: int) -> ActionStatus:
        action = self._actions[index]
        self._reach(tool_router, action.tool)
        try:
            tool_router.validate(action.tool, action.arguments)
        except ToolError as error:
            return ActionStatus(status="failed", remark=str(error))
        self._lease.save(f"Start action {index + 1} of {self._batch.run}", partial(self._start, tool_router, index))
        if precedent := started_actions.enter(self._ctx.attachment_store, self._batch, index, self._ctx.clock()):
            return _PRECEDENTS[precedent].model_copy()
        self._steps[index] = ActionStatus(status="started")
        try:
            reply = tool_router.call(action.tool, action.arguments)
        except ToolError as error:
            return ActionStatus(status="unknown" if isinstance(error, OutcomeUnknown) else "failed", remark=str(error))
        return ActionStatus(status="done", page=clip(reply, _LONGEST_PAGE) if action.tool == FETCH else "")

    def _start(self, tool_router: "ToolRouter", index: int, transaction: LedgerTransaction) -> None:
        self._write(transaction)
        transaction.state.action_batch(self._batch.path).steps[index] = ActionStatus(status="started")
        transaction.state.performed.append(
            ToolUse(at=self._ctx.clock(), role=tool_router.role.name, tool=self._actions[index].tool)
        )

    def _write(self, transaction: LedgerTransaction) -> None:
        known = transaction.state.action_batch(self._batch.path)
        known.stage, known.steps = self._batch.stage, list(self._steps)
        transaction.state.vault |= self._vault.changed

    def _update_witnesses(self, tool_router: "ToolRouter") -> None:
        """What the run has just done by itself must not hold up those of its actions that wait for the owner."""
        transaction = self._ctx.ledger.read()
        rest = next(
            (each for each in transaction.state.action_batches if each.run == self._batch.run and each.reviewed), None
        )
        done = zip(self._actions, self._steps, strict=True)
        touched = {
            each.target_snapshot.subject for each, step in done if each.target_snapshot and step.status == "done"
        }
        if rest and touched:
            actions, replies = action_batches.actions(transaction, rest), dict[str, str]()
            for action in actions:
                if action.target_snapshot and action.target_snapshot.subject in touched:
                    try:
                        reply = self._look(tool_router, action.target_snapshot, replies)
                        action.target_snapshot.digest = target_snapshots.digest(reply, action.target_snapshot.about)
                    except ToolError:
                        continue  # It will be held, which is the safe side.
            self._lease.save(
                "Note what the run itself changed", lambda transaction: action_batches.store(transaction, rest, actions)
            )
