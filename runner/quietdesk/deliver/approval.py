"""From a merged Decision pull request to actions that are ready, as the owner left them."""

from quietdesk.base.errors import DeskError
from quietdesk.context import Context
from quietdesk.deliver.lease import DeliveryLease
from quietdesk.desk.fields import decode
from quietdesk.ledger import action_batches
from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.ledger.state import ActionBatch, ActionStatus
from quietdesk.model import action_file


def take(ctx: Context, lease: DeliveryLease, batch: ActionBatch) -> None:
    """The ledger says which files count and what tool each is for. A file supplies only the arguments."""
    actions = action_batches.actions(ctx.ledger.read(), batch)
    steps = [ActionStatus() for _ in actions]
    if batch.pull is None or not (batch.vouched or ctx.forge.approved(batch.pull)):
        steps = [
            ActionStatus(status="withheld", remark="It was not merged by a person with write access.") for _ in actions
        ]
    else:
        folder = ctx.committed()[1].roles[batch.task.role].folder
        paths = [action_file.path(folder, batch.run, number, each) for number, each in enumerate(actions, 1)]
        # As they were merged. A later commit to the default branch was never approved.
        files = ctx.branches.files(ctx.branches.fetch(ctx.forge.get(batch.pull).head)).read(paths)
        for index, path in enumerate(paths):
            try:
                if name := ctx.secrets.found_in(files.get(path, b"")):
                    steps[index] = ActionStatus(status="withheld", remark=f"The edit holds the secret {name}.")
                elif path in files:
                    actions[index] = action_file.edited(actions[index], path, decode(path, files[path]))
                else:
                    steps[index] = ActionStatus(status="dropped")
            except DeskError as error:
                steps[index] = ActionStatus(
                    status="failed", remark=ctx.secrets.redact(f"The edit cannot be read. {error}")
                )

    def note(transaction: LedgerTransaction) -> None:
        known = transaction.state.action_batch(batch.path)
        known.stage, known.steps, known.since = "ready", steps, ctx.clock()
        action_batches.store(transaction, known, actions)

    lease.save(f"Take the approval of {batch.run}", note)
