"""Performing a run's actions: in order, each at most once, and only as far as the first that goes wrong."""

import json
from contextlib import closing, suppress
from functools import partial
from typing import TYPE_CHECKING

from quietdesk.base.errors import DeskError, OutcomeUnknown, ToolError
from quietdesk.base.text import clip
from quietdesk.context import Context
from quietdesk.deliver import approval, receipts
from quietdesk.deliver.lease import DeliveryLease
from quietdesk.deliver.own_edits import OwnEdits
from quietdesk.desk.load import Desk
from quietdesk.desk.role import Role
from quietdesk.ledger import action_batches, budget, started_actions
from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.ledger.state import ActionBatch, ActionStatus, ToolUse
from quietdesk.model.action import Action, TargetSnapshot
from quietdesk.model.limits import EXPIRY
from quietdesk.model.origins import FETCH
from quietdesk.model.report import Report
from quietdesk.services import target_snapshots

if TYPE_CHECKING:
    from quietdesk.services.tool_router import ToolRouter

_CRASHED = "The tick that sent it was stopped before the answer came."
_NO_RECORD = "but the ledger has no record of that, as happens when it is rewound or deleted."
_STATUS_BY_PRECEDENT: dict[started_actions.Precedent, ActionStatus] = {
    "action": ActionStatus(status="unknown", remark=f"An earlier tick started it, {_NO_RECORD}"),
    "occasion": ActionStatus(
        status="withheld", remark=f"An earlier run acted on the same slot or message, {_NO_RECORD}"
    ),
}
_LONGEST_PAGE = 20_000


def advance(ctx: Context, lease: DeliveryLease, batch: ActionBatch, report: Report) -> None:
    """Take a batch to its next stage: from merged to ready, from ready to finished, or from there to its receipt."""
    if batch.stage == "finished":
        receipts.give(ctx, lease, batch, report)
    elif _role_is_gone(ctx, batch):
        lease.save(
            "Drop the actions of a role that is gone", lambda transaction: action_batches.remove(transaction, batch)
        )
    elif batch.stage == "merged":
        approval.make_ready(ctx, lease, batch)
    elif batch.since and ctx.clock() - batch.since > EXPIRY:
        lease.save("Give up on actions", partial(_give_up, batch))
    else:
        _Performance(ctx, lease, batch).run()


def _role_is_gone(ctx: Context, batch: ActionBatch) -> bool:
    _, desk = ctx.committed()
    is_trial = batch.run in ctx.trials  # A trial's role need only be in the working tree.
    return batch.task.role not in desk.roles and not is_trial


def _give_up(batch: ActionBatch, transaction: LedgerTransaction) -> None:
    too_late = f"It could not be performed within {EXPIRY.days} days."
    endings = {
        "pending": ActionStatus(status="withheld", remark=too_late),
        "started": ActionStatus(status="unknown", remark=_CRASHED),
    }
    stored = transaction.state.action_batch(batch.path)
    stored.stage = "finished"
    stored.steps = [endings.get(step.status, step) for step in stored.steps]


class _Performance:
    """One attempt to perform the actions of a batch that is ready."""

    def __init__(self, ctx: Context, lease: DeliveryLease, batch: ActionBatch) -> None:
        self._ctx = ctx
        self._lease = lease
        self._batch = batch
        self._actions = action_batches.actions(ctx.ledger.read(), batch)
        # Only the holder of the lease marks an action as started, so a mark found here was left by an earlier one.
        unknown = ActionStatus(status="unknown", remark=_CRASHED)
        self._steps = [unknown if step.status == "started" else step for step in batch.steps]
        self._vault = ctx.vault(ctx.ledger.read().state.vault)
        self._reasons_to_hold: dict[str, str | None] | None = None
        """By target. It is None until the targets have been read."""

    def run(self) -> None:
        """Perform the actions, and save where each one stands even if this is cut short."""
        with closing(self._ctx.tool_router(self._desk(), self._batch.task.role, self._vault)) as tool_router:
            own_edits = OwnEdits(self._ctx, self._desk(), self._batch.task, self._vault)
            try:
                self._perform_all(tool_router)
            finally:
                own_edits.find(self._actions_that_are("done"))
                self._lease.save(f"Note the actions of {self._batch.run}", partial(self._conclude, own_edits))

    def _perform_all(self, tool_router: "ToolRouter") -> None:
        for index, action in enumerate(self._actions):
            if self._steps[index].status == "pending":
                if self._lease.out_of_time:
                    raise DeskError("There were too many actions for one tick.", "The next one goes on with them.")
                if why := self._objection(action):
                    self._steps[index] = ActionStatus(status="withheld", remark=why)
                    break
                self._steps[index] = self._hold_or_perform(tool_router, index)
            went_wrong = self._steps[index].status not in ("done", "dropped")
            if went_wrong and action.tool != FETCH:  # Nothing rests on a fetch.
                break
        self._batch = self._batch.model_copy(update={"stage": "finished"})
        if not self._batch.reviewed:
            self._update_waiting_snapshots(tool_router)

    def _hold_or_perform(self, tool_router: "ToolRouter", index: int) -> ActionStatus:
        # All targets are read before the first write, which may itself change what a later action rests on.
        if self._reasons_to_hold is None:
            self._reasons_to_hold = self._check_targets(tool_router)
        snapshot = self._actions[index].target_snapshot
        if snapshot and (why := self._reasons_to_hold.get(snapshot.subject)):
            return ActionStatus(status="held", remark=why)
        return self._perform(tool_router, index)

    def _perform(self, tool_router: "ToolRouter", index: int) -> ActionStatus:
        """Send one action, after marking it as started both in the ledger and beside it."""
        action = self._actions[index]
        _require_reachable(tool_router, action.tool)
        try:
            tool_router.validate(action.tool, action.arguments)
        except ToolError as error:
            return ActionStatus(status="failed", remark=str(error))
        self._lease.save(f"Start action {index + 1} of {self._batch.run}", partial(self._start, tool_router, index))
        if precedent := started_actions.note_started(self._ctx.attachment_store, self._batch, index, self._ctx.clock()):
            return _STATUS_BY_PRECEDENT[precedent].model_copy()
        self._steps[index] = ActionStatus(status="started")
        try:
            reply = tool_router.call(action.tool, action.arguments)
        except ToolError as error:
            return ActionStatus(status="unknown" if isinstance(error, OutcomeUnknown) else "failed", remark=str(error))
        if action.tool == FETCH:
            return ActionStatus(status="done", page=clip(reply, _LONGEST_PAGE))
        return ActionStatus(status="done")

    def _start(self, tool_router: "ToolRouter", index: int, transaction: LedgerTransaction) -> None:
        self._write_progress(transaction)
        transaction.state.action_batch(self._batch.path).steps[index] = ActionStatus(status="started")
        use = ToolUse(at=self._ctx.clock(), role=tool_router.role.name, tool=self._actions[index].tool)
        transaction.state.performed.append(use)

    def _conclude(self, own_edits: OwnEdits, transaction: LedgerTransaction) -> None:
        self._write_progress(transaction)
        own_edits.mark_as_seen(transaction)

    def _write_progress(self, transaction: LedgerTransaction) -> None:
        stored = transaction.state.action_batch(self._batch.path)
        stored.stage = self._batch.stage
        stored.steps = list(self._steps)
        transaction.state.vault |= self._vault.changed

    def _desk(self) -> Desk:
        """Return the desk as it stands at this moment. Raises if an error in it leaves the actions' rules in doubt."""
        desk = self._ctx.trials.get(self._batch.run) or self._ctx.committed()[1]
        role = desk.roles[self._batch.task.role]
        if role.broken or desk.is_broken(self._batch.task.key) or self._error_may_hide_a_tool(desk, role):
            raise DeskError("Actions are waiting for a file to be mended.", "Run `quietdesk check`.")
        return desk

    def _error_may_hide_a_tool(self, desk: Desk, role: Role) -> bool:
        has_errors = any(error.file.startswith(role.folder) for error in desk.errors)
        return has_errors and not all(role.tool_grants.system(action.tool) for action in self._actions)

    def _objection(self, action: Action) -> str | None:
        """Return why an action may not be performed, by the rules and the mode as they stand at this moment."""
        desk = self._desk()
        role = desk.roles[self._batch.task.role]
        job = desk.job_unless_message(self._batch.task)
        mode = role.mode(job)
        modes_that_allow = ("review", "live") if self._batch.reviewed else ("live",)
        if mode not in modes_that_allow:
            return f"The mode is now {mode}."
        if not self._batch.reviewed and not role.authority.decides_alone(action.tool):
            return "AUTHORITY.md no longer lets the role decide this alone."
        if secret := self._ctx.secrets.found_in(json.dumps(action.arguments).encode()):
            return f"It holds the secret {secret}."
        if _comments_on_open_question(self._ctx, action):
            return "Only the owner answers a question."
        return _rate_denial(self._ctx, role, action) or role.denial(job, action.tool, action.arguments, write=True)

    def _check_targets(self, tool_router: "ToolRouter") -> dict[str, str | None]:
        """Return, by target of a pending action, why to hold it. Targets that the batch has written to are left out."""
        written = self._targets_of("done")
        reader = _TargetReader(tool_router)
        return {
            subject: reader.reason_to_hold(snapshot)
            for subject, snapshot in self._targets_of("pending").items()
            if subject not in written
        }

    def _update_waiting_snapshots(self, tool_router: "ToolRouter") -> None:
        """Read again the targets just written to, or the run's actions that wait for the owner would be held."""
        transaction = self._ctx.ledger.read()
        batches = transaction.state.action_batches
        waiting = next((batch for batch in batches if batch.run == self._batch.run and batch.reviewed), None)
        written = self._targets_of("done")
        if not (waiting and written):
            return
        actions = action_batches.actions(transaction, waiting)
        reader = _TargetReader(tool_router)
        for action in actions:
            if action.target_snapshot and action.target_snapshot.subject in written:
                reader.refresh(action.target_snapshot)
        self._lease.save(
            "Note what the run itself changed", lambda transaction: action_batches.store(transaction, waiting, actions)
        )

    def _actions_that_are(self, status: str) -> list[Action]:
        return [action for action, step in zip(self._actions, self._steps, strict=True) if step.status == status]

    def _targets_of(self, status: str) -> dict[str, TargetSnapshot]:
        """Return, by subject, the snapshots of the actions with this status."""
        snapshots = [action.target_snapshot for action in self._actions_that_are(status)]
        return {snapshot.subject: snapshot for snapshot in snapshots if snapshot}


class _TargetReader:
    """Reads the targets of actions as they are now, making each distinct call once."""

    def __init__(self, tool_router: "ToolRouter") -> None:
        self._tool_router = tool_router
        self._replies: dict[str, str] = {}

    def reason_to_hold(self, snapshot: TargetSnapshot) -> str | None:
        _require_reachable(self._tool_router, snapshot.tool)
        try:
            if target_snapshots.is_unchanged(snapshot, self._read(snapshot)):
                return None
        except OutcomeUnknown as error:
            raise DeskError(f"An action's target could not be looked at. {error}") from None
        except ToolError as error:
            return f"Its target can no longer be read. {error}"
        return "Its target has changed since the run read it."

    def refresh(self, snapshot: TargetSnapshot) -> None:
        """Bring a snapshot up to date. If that fails its action will be held, which is the safe side."""
        with suppress(ToolError):
            snapshot.digest = target_snapshots.digest(self._read(snapshot), snapshot.about)

    def _read(self, snapshot: TargetSnapshot) -> str:
        router = self._tool_router
        # A snapshot comes from a bundle, so it gets no more trust than any other call.
        if router.is_write(snapshot.tool) or router.role.denial(None, snapshot.tool, snapshot.arguments, write=False):
            raise ToolError(f"{snapshot.tool} is not a read that the role may make.")
        call = json.dumps([snapshot.tool, snapshot.arguments])
        if call not in self._replies:
            self._replies[call] = router.call(snapshot.tool, snapshot.arguments)
        return self._replies[call]


def _require_reachable(tool_router: "ToolRouter", tool: str) -> None:
    """Raise if the tool's system is down, or another host holds its key. That is a reason to wait, not to give up."""
    try:
        if system := tool_router.role.tool_grants.system(tool):
            tool_router.tools(system)
    except ToolError as error:
        raise DeskError(f"Actions are waiting for {tool}. {error}") from None


def _comments_on_open_question(ctx: Context, action: Action) -> bool:
    """Return whether an action comments in a question's issue, where a personal token would pass for the owner."""
    if action.tool != "github.comment":
        return False
    issues = [question.issue for question in ctx.ledger.read().state.questions if question.answer is None]
    repository = str(action.arguments.get("repo", ctx.github))
    return action.arguments.get("number") in issues and repository.lower() == ctx.github.lower()


def _rate_denial(ctx: Context, role: Role, action: Action) -> str | None:
    performed = ctx.ledger.read().state.performed
    for rate in role.rules.rates:
        if rate.matches(action.tool) and budget.count_uses(performed, rate, ctx.clock()) >= rate.amount:
            return rate.entry.denial()
    return None
