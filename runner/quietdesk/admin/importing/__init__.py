"""Brings another assistant's identity, skills, jobs and memory to the desk, as pull requests."""

from collections.abc import Mapping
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
from quietdesk.admin.importing.checks import vetted
from quietdesk.admin.importing.import_scan import ImportScan, SkippedItem
from quietdesk.admin.importing.placing import Placed, Placer, without_secrets
from quietdesk.admin.importing.source import Source
from quietdesk.admin.importing.source_secrets import SourceSecrets
from quietdesk.base.errors import DeskError
from quietdesk.base.git import git
from quietdesk.base.text import one_line
from quietdesk.context import Context
from quietdesk.deliver.pull_requests.lifecycle import catch_up
from quietdesk.desk.load import Desk
from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.model.pull_request_content import Proposal
from quietdesk.model.report import Report
from quietdesk.model.run import new_id
from quietdesk.services.forge import PullRequest


class SourceKind(Protocol):
    @property
    def TITLE(self) -> str: ...

    @property
    def SIGNS(self) -> tuple[str, ...]:
        """A folder of this kind has one of these at least."""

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
    left: list[SkippedItem]
    remarks: list[tuple[str, str]]
    """How something that came across differs, after its path in the desk."""
    unchanged: dict[str, int]
    """By why: how many things needed no proposal."""
    pulls: list[PullRequest] = field(default_factory=list)
    unopened: int = 0
    warnings: list[str] = field(default_factory=list)


def bring(
    ctx: Context,
    kind: str,
    folder: Path,
    starter: Mapping[str, str],
    zone: ZoneInfo | None = None,
    *,
    again: bool = False,
    dry_run: bool = False,
) -> ImportOutcome:
    """`starter` is the text of a new desk's files, which may be replaced until the owner edits them."""
    base, desk = ctx.committed()
    scan = _read(ctx, kind, folder, desk, zone)
    report = Report()
    if not dry_run:
        ctx.refuse_public(desk)
        catch_up(ctx, report)
    status = git(ctx.checkout.root, "status", "--porcelain=v2", "-z", "--no-renames", "--untracked-files=all")
    dirty = {line.split(" ", {"1": 8, "u": 10}.get(line[0], 1))[-1] for line in status.split("\0") if line}

    def propose(transaction: LedgerTransaction) -> ImportOutcome:
        fresh = replace(scan, left=list(scan.left))
        placer = Placer(fresh, desk.files, transaction, starter, dirty, again=again)
        return _propose(fresh, transaction, placer, base, desk, ctx.checkout.root, again=again)

    if dry_run:
        transaction, waiting = ctx.ledger.read(), {None, *(each.number for each in ctx.forge.waiting())}
        transaction.state.reviews = [each for each in transaction.state.reviews if each.number in waiting]
        return propose(transaction)
    outcome = ctx.ledger.update(f"Import from {scan.title}", propose)
    runs = {each.run for each in record.read(ctx.ledger.read()) if each.kind == kind}
    proposing.deliver(ctx, runs, report)
    state = ctx.ledger.read().state
    ours = [each for each in state.reviews if each.pushed and each.pushed[-1].commit.run in runs]
    outcome.pulls = [each for each in ctx.forge.waiting() if any(each.branch == it.branch for it in ours)]
    outcome.unopened = sum(each.run in runs for each in state.pending_commits) + sum(
        each.number is None for each in ours
    )
    outcome.warnings = report.warnings
    return outcome


def _read(ctx: Context, kind: str, folder: Path, desk: Desk, zone: ZoneInfo | None) -> ImportScan:
    reader, source = KINDS[kind], Source(folder, SourceSecrets(ctx.secrets))
    if source.root == ctx.checkout.root.resolve():
        raise DeskError("That is the desk itself.", f"Name {reader.TITLE}'s folder.")
    if not any(map(source.exists, reader.SIGNS)):
        raise DeskError(f"{folder} is not {reader.TITLE}'s folder: it has none of {', '.join(reader.SIGNS)}.")
    scan = ImportScan(kind, reader.TITLE, source, ctx.clock(), desk.settings.timezone, zone)
    try:
        reader.read(scan)
    except DeskError as error:
        raise DeskError(f"Nothing was imported from {folder}. {error.message}") from None
    found, scan.items = scan.items, []
    for item in found:
        with scan.trying(item.part, item.origin):
            scan.items.append(without_secrets(scan, item))
    return scan


def _propose(
    scan: ImportScan, transaction: LedgerTransaction, placer: Placer, base: str, desk: Desk, root: Path, *, again: bool
) -> ImportOutcome:
    placed: list[Placed] = []
    for item in scan.items:
        with scan.trying(item.part, item.origin):
            placed += filter(None, [placer.place(item)])
    placed, after = vetted(scan, desk, root, placed)
    placed[:0] = imported_facts.facts(scan, after, transaction, placer, new_id(scan.now), again=again)
    clean = scan.source.keys.without
    left = [SkippedItem(each.part, one_line(clean(each.what)), one_line(clean(each.why), 600)) for each in scan.left]
    batches, untold, proposals = list(proposing.batches(scan, placed, desk, after)), list(dict.fromkeys(left)), []
    for batch in batches:
        # What belongs to no pull request is told in the first.
        later = {each[0].item.part for each in batches} - {batch[0].item.part}
        told, untold = [each for each in untold if each.part not in later], [e for e in untold if e.part in later]
        proposals.append(
            proposing.enter(
                transaction, scan, base, batch, told, pull_request_text.compose(scan, batch, told, desk, after)
            )
        )
    remarks = [(each.item.home, one_line(remark, 600)) for each in placed for remark in each.item.remarks]
    return ImportOutcome(proposals, list(dict.fromkeys(left)), remarks, dict(placer.tally))
