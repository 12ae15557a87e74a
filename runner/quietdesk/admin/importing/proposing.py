"""Entering an import in the ledger as Decisions, and opening them."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress

from quietdesk.admin.importing import pull_request_text, record
from quietdesk.admin.importing.import_scan import ImportScan, SkippedItem
from quietdesk.admin.importing.placing import Placed, digest
from quietdesk.admin.importing.record import Proposed
from quietdesk.base.errors import DeskError
from quietdesk.base.text import clip, size
from quietdesk.context import Context
from quietdesk.deliver.lease import DeliveryLease, LeaseLost
from quietdesk.deliver.pull_requests import lifecycle, pushing
from quietdesk.desk.load import Desk
from quietdesk.ledger import history, memories
from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.ledger.memories import Offer
from quietdesk.ledger.state import PendingCommit
from quietdesk.model.bundle import Change
from quietdesk.model.pull_request_content import Proposal
from quietdesk.model.report import Report
from quietdesk.model.run import Run, new_id
from quietdesk.model.task import ASSISTANT, Task

_ITEMS = 100
_ORDER = ("identity", "skills", "jobs", "coworkers", "memory")


def batches(scan: ImportScan, placed: Sequence[Placed], before: Desk, after: Desk) -> Iterator[list[Placed]]:
    """One for each part and each coworker, or more where one body could not show it all."""
    # A job is broken without its rubric, so those stay together.
    has_rubrics = any(each.item.home.startswith("assistant/evals/") for each in placed)
    for part in _ORDER:
        batch, room = list[Placed](), pull_request_text.ROOM
        for each in (each for each in placed if each.item.part == part):
            length = size(pull_request_text.section(scan, each, 1000, before, after)) + 2
            full = (length > room or len(batch) == _ITEMS) and not (part == "jobs" and has_rubrics)
            if batch and (full or part == "coworkers"):
                yield batch
                batch, room = [], pull_request_text.ROOM
            batch.append(each)
            room -= length
        if batch:
            yield batch


def enter(
    transaction: LedgerTransaction,
    scan: ImportScan,
    base: str,
    batch: list[Placed],
    left: Sequence[SkippedItem],
    text: str,
) -> Proposal:
    """With a run on record, as every Decision has: `/drop` describes the pull request afresh from it."""
    task = Task(kind="request", role=ASSISTANT, name=f"import-{scan.kind}", due=scan.now)
    title = pull_request_text.title(scan, batch)
    # A run can search what is on record, and memory that was turned down must not reach it that way.
    missing = "\n".join(
        f"- {line}" for line in pull_request_text.grouped([each for each in left if each.part != "memory"])
    )
    answer = clip(f"{title}." + (f"\n\nWhat did not come across:\n\n{missing}" if missing else ""), 4_000)
    run = Run(id=new_id(scan.now), task=task, at=scan.now, outcome="done", answer=answer)
    transaction.append(history.day_file("runs", run.id), run.model_dump_json())
    changes = [
        Change(path=path, content=content, executable=path.removeprefix(each.item.home) in each.item.executable)
        for each in batch
        for path, content in each.changes.items()
    ]
    proposal = Proposal(run=run.id, role=ASSISTANT, base=base, title=title, body=text, changes=changes)
    pending = PendingCommit(kind="decision", run=run.id, role=ASSISTANT, paths=[each.path for each in changes])
    transaction.state.pending_commits.append(pending)
    transaction.put(pending.path, proposal)
    for each in batch:
        home, now = each.item.home, digest(each.item.paths)
        record.add(
            transaction, Proposed(kind=scan.kind, key=each.key, run=run.id, home=home, found=each.found, digest=now)
        )
    for item in (each.item for each in batch if each.item.text):
        name = item.home.rpartition("/")[2].removesuffix(".md")
        memories.offer(transaction, Offer(kind="remember", name=name, run=run.id, text=item.text))
    return proposal


def deliver(ctx: Context, runs: Collection[str], report: Report) -> None:
    """Only these. Whatever else is pending may need keys that this machine lacks."""

    def pending() -> bool:
        state = ctx.ledger.read().state
        undescribed = (each.pushed[-1].commit for each in state.reviews if not each.described and each.pushed)
        return any(each.run in runs for each in (*state.pending_commits, *undescribed))

    lease = DeliveryLease(ctx)
    if not (pending() and lease.acquire()):
        return
    try:
        for effect in [each for each in ctx.ledger.read().state.pending_commits if each.run in runs]:
            pushing.land(ctx, lease, effect)
        for review in ctx.ledger.read().state.reviews:
            if not review.described and review.pushed and review.pushed[-1].commit.run in runs:
                lifecycle.describe(ctx, lease, review, report)
    except DeskError as error:
        report.warnings.append(str(error))
    except LeaseLost:
        return
    finally:
        with suppress(DeskError, LeaseLost):
            lease.release(unless=lambda state: False)
