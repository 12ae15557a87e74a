"""Brings another assistant's identity, skills, jobs and memory to the desk, as pull requests."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol
from zoneinfo import ZoneInfo

from quietdesk.admin.importing import (
    ai_coworkers,
    eve,
    hermes,
    imported_facts,
    openclaw,
    proposing,
    pull_request_text,
    push,
    record,
)
from quietdesk.admin.importing.checks import without_errors
from quietdesk.admin.importing.import_scan import ImportScan, SkippedItem
from quietdesk.admin.importing.placing import Placed, Placer
from quietdesk.admin.importing.redaction import without_secrets
from quietdesk.admin.importing.source import Source
from quietdesk.admin.importing.source_secrets import SourceSecrets
from quietdesk.base.errors import DeskError
from quietdesk.base.git import git
from quietdesk.base.text import one_line
from quietdesk.context import Context
from quietdesk.deliver.pull_requests.lifecycle import collect_verdicts
from quietdesk.desk.load import Desk
from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.model.pull_request_content import Proposal
from quietdesk.model.report import Report
from quietdesk.model.run import new_id
from quietdesk.services.forge import PullRequest


class SourceKind(Protocol):
    """A module that reads one other assistant's folder."""

    @property
    def TITLE(self) -> str: ...

    @property
    def MARKERS(self) -> tuple[str, ...]:
        """The paths of which a folder of this kind has one at least."""

    def read(self, scan: ImportScan) -> None: ...


KINDS: dict[str, SourceKind] = {
    "push": push,
    "ai-coworkers": ai_coworkers,
    "hermes": hermes,
    "openclaw": openclaw,
    "eve": eve,
}


@dataclass
class ImportOutcome:
    proposals: list[Proposal]
    skipped: list[SkippedItem]
    """What did not come across."""
    remarks: list[tuple[str, str]]
    """How something that came across differs, after its path in the desk."""
    unchanged: dict[str, int]
    """How many things needed no proposal, by the reason."""
    pulls: list[PullRequest] = field(default_factory=list)
    unopened: int = 0
    """How many pull requests are in the ledger, but not yet opened."""
    warnings: list[str] = field(default_factory=list)


def import_folder(
    ctx: Context,
    kind: str,
    folder: Path,
    starter: Mapping[str, str],
    zone: ZoneInfo | None = None,
    *,
    again: bool = False,
    dry_run: bool = False,
) -> ImportOutcome:
    """Read another assistant's folder, and propose what can come across.

    `starter` is the text of a new desk's files, which may be replaced until the owner edits them. With `again`, what
    was turned down before is proposed anew.
    """
    base, desk = ctx.committed()
    scan = _scan(ctx, kind, folder, desk, zone)
    report = Report()
    if not dry_run:
        ctx.refuse_public(desk)
        collect_verdicts(ctx, report)
    uncommitted = _uncommitted_paths(ctx.checkout.root)

    def propose(transaction: LedgerTransaction) -> ImportOutcome:
        # The ledger may call this more than once, so each attempt skips things in a list of its own.
        attempt = replace(scan, skipped=list(scan.skipped))
        placer = Placer(attempt, desk.files, transaction, starter, uncommitted, again=again)
        return _propose(attempt, transaction, placer, base, desk, ctx.checkout.root, again=again)

    if dry_run:
        return propose(_without_ended_reviews(ctx))
    outcome = ctx.ledger.update(f"Import from {scan.title}", propose)
    run_ids = {entry.run for entry in record.read(ctx.ledger.read()) if entry.kind == kind}
    proposing.deliver(ctx, run_ids, report)
    outcome.pulls, outcome.unopened = _pull_requests(ctx, run_ids)
    outcome.warnings = report.warnings
    return outcome


def _uncommitted_paths(root: Path) -> set[str]:
    status = git(root, "status", "--porcelain=v2", "-z", "--no-renames", "--untracked-files=all")
    paths = set()
    for line in filter(None, status.split("\0")):
        fields_before_path = {"1": 8, "u": 10}.get(line[0], 1)
        paths.add(line.split(" ", fields_before_path)[-1])
    return paths


def _without_ended_reviews(ctx: Context) -> LedgerTransaction:
    """Return the ledger without the pull requests that were merged or closed since it was last written."""
    transaction = ctx.ledger.read()
    waiting = {None, *(pull.number for pull in ctx.forge.waiting())}
    transaction.state.reviews = [review for review in transaction.state.reviews if review.number in waiting]
    return transaction


def _pull_requests(ctx: Context, run_ids: Collection[str]) -> tuple[list[PullRequest], int]:
    """Return the open pull requests of these runs, and how many more are yet to be opened."""
    state = ctx.ledger.read().state
    reviews = proposing.reviews_of(state, run_ids)
    branches = {review.branch for review in reviews}
    pulls = [pull for pull in ctx.forge.waiting() if pull.branch in branches]
    unpushed = sum(commit.run in run_ids for commit in state.pending_commits)
    unnumbered = sum(review.number is None for review in reviews)
    return pulls, unpushed + unnumbered


def _scan(ctx: Context, kind: str, folder: Path, desk: Desk, zone: ZoneInfo | None) -> ImportScan:
    """Return what is in another assistant's folder, with its secrets taken out."""
    reader = KINDS[kind]
    source = Source(folder, SourceSecrets(ctx.secrets))
    if source.root == ctx.checkout.root.resolve():
        raise DeskError("That is the desk itself.", f"Name {reader.TITLE}'s folder.")
    if not any(map(source.exists, reader.MARKERS)):
        raise DeskError(f"{folder} is not {reader.TITLE}'s folder: it has none of {', '.join(reader.MARKERS)}.")
    scan = ImportScan(kind, reader.TITLE, source, ctx.clock(), desk.settings.timezone, zone)
    try:
        reader.read(scan)
    except DeskError as error:
        raise DeskError(f"Nothing was imported from {folder}. {error.message}") from None
    # This comes last, when the key files of every folder have been seen.
    redacted = []
    for item in scan.items:
        with scan.skip_on_error(item.part, item.origin):
            redacted.append(without_secrets(item, source.secrets))
    scan.items = redacted
    return scan


def _propose(
    scan: ImportScan, transaction: LedgerTransaction, placer: Placer, base: str, desk: Desk, root: Path, *, again: bool
) -> ImportOutcome:
    """Place and check all that a scan found, and queue its pull requests in the ledger."""
    files, after = without_errors(scan, desk, root, _place_items(scan, placer))
    facts = imported_facts.facts(scan, after, transaction, placer, new_id(scan.now), again=again)
    placements = [*facts, *files]
    skipped = _skipped_for_display(scan)
    proposals = []
    for batch, its_skipped in proposing.with_skipped(proposing.batches(scan, placements, desk, after), skipped):
        body = pull_request_text.compose(scan, batch, its_skipped, desk, after)
        proposals.append(proposing.queue(transaction, scan, base, batch, its_skipped, body))
    remarks = [
        (placed.item.destination, one_line(remark, 600)) for placed in placements for remark in placed.item.remarks
    ]
    return ImportOutcome(proposals, skipped, remarks, dict(placer.unchanged))


def _place_items(scan: ImportScan, placer: Placer) -> list[Placed]:
    placements = []
    for item in scan.items:
        with scan.skip_on_error(item.part, item.origin):
            if placed := placer.place(item):
                placements.append(placed)
    return placements


def _skipped_for_display(scan: ImportScan) -> list[SkippedItem]:
    """Return each skipped thing once, on one line and without secrets."""
    redact = scan.source.secrets.redact
    skipped = [
        SkippedItem(item.part, one_line(redact(item.what)), one_line(redact(item.why), 600)) for item in scan.skipped
    ]
    return list(dict.fromkeys(skipped))
