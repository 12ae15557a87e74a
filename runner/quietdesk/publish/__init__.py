"""The last stage: check each bundle as if it were hostile, and record it together with its effects."""

from collections.abc import Mapping, Sequence
from functools import partial

from quietdesk.base.text import abridged, code
from quietdesk.context import Context
from quietdesk.deliver.pull_requests import lifecycle
from quietdesk.desk.load import Desk
from quietdesk.ledger import addresses, budget, conversations, history
from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.ledger.state import Claim, State, ToolUse
from quietdesk.memory.proposals import MemoryProposals
from quietdesk.model.bundle import Bundle
from quietdesk.model.report import Report
from quietdesk.model.run import Run
from quietdesk.model.task import ASSISTANT, Ticket, job_key
from quietdesk.publish import bundle_checks, follow_ups, proposing

_BUNDLES_REMEMBERED = 200
_RECORDED = {"outcome", "reason", "answer", "grade", "usage", "remarks", "trace", "seconds"}


def publish(ctx: Context, report: Report, tickets: Sequence[Ticket], sent: Mapping[str, bytes]) -> None:
    """`sent` holds what came back, by run id. A ticket with nothing there is a lost run."""
    _, desk = ctx.committed()
    ctx.ledger.refresh()
    bundles = {each.run: bundle_checks.opened(each, sent[each.run]) for each in tickets if each.run in sent}
    is_public = ctx.has_become_public(desk)
    if is_public:
        bundles |= {run: bundle.spend_only() for run, bundle in bundles.items() if isinstance(bundle, Bundle)}
    if any(isinstance(bundle, Bundle) and bundle.changes for bundle in bundles.values()):
        lifecycle.catch_up(ctx, report)
    report.runs += ctx.ledger.update("Record runs", partial(_enter, ctx, desk, tickets, bundles))
    if is_public:
        ctx.stop_because_public(desk)


def _enter(
    ctx: Context,
    committed: Desk,
    tickets: Sequence[Ticket],
    bundles: Mapping[str, Bundle | str],
    transaction: LedgerTransaction,
) -> list[Run]:
    state, now, runs = transaction.state, ctx.clock(), []
    _pass_on_reservations(committed, state, tickets, bundles)
    for ticket in tickets:
        claim, bundle, desk = state.claim(ticket), bundles.get(ticket.run, ""), ctx.trials.get(ticket.run, committed)
        if isinstance(bundle, Bundle) and (claim or bundle.id not in state.bundles):
            _count(ctx, desk, state, bundle, claim)
            if not claim:
                transaction.append(
                    history.day_file("late", ticket.run), bundle.model_dump_json(include={"run", "usage"})
                )
        if claim:
            del state.claims[ticket.run]
            run = (
                _accept(ctx, desk, transaction, claim, bundle)
                if isinstance(bundle, Bundle)
                else history.lost(state, ticket.run, claim, bundle)
            )
            runs.append(history.record(transaction, run, now))
    if any(run.outcome == "over-budget" for run in runs):
        budget.announce(state, committed.rules, now, committed.settings.timezone)
    return runs


def _pass_on_reservations(
    desk: Desk, state: State, tickets: Sequence[Ticket], bundles: Mapping[str, Bundle | str]
) -> None:
    """A role's runs may draw on one pool, so those that are lost could have spent what the others left of it."""
    claims = {ticket.run: claim for ticket in tickets if (claim := state.claim(ticket))}
    costs = {run: bundle.usage.cost for run, bundle in bundles.items() if isinstance(bundle, Bundle)}
    for role in {claim.task.role for claim in claims.values()} & desk.roles.keys():
        own = {run: claim for run, claim in claims.items() if claim.task.role == role}
        spare = max(0.0, sum((claim.dollars or 0) - costs[run] for run, claim in own.items() if run in costs))
        lost, cap = (
            [claim for run, claim in own.items() if run not in costs],
            budget.cap_per_run(desk.roles[role].rules),
        )
        for claim in lost:
            if claim.dollars is not None and claim.dollars < cap:
                claim.dollars = round(min(cap, claim.dollars + spare / len(lost)), 6)


def _count(ctx: Context, desk: Desk, state: State, bundle: Bundle, claim: Claim | None) -> None:
    """What a run used up is so, whatever becomes of its result, and even if it comes too late."""
    at, rates = claim.at if claim else ctx.clock(), desk.rules.rates
    # A late bundle's claim is gone, and the spend that it forfeited says whose it was.
    role = claim.task.role if claim else next((each.role for each in state.spent if each.run == bundle.run), ASSISTANT)
    state.bundles = [*state.bundles, bundle.id][-_BUNDLES_REMEMBERED:]
    if bundle.outcome != "over-budget" or bundle.usage.cost:
        budget.charge(state, bundle.run, role, at, bundle.usage.cost)
    limited = [tool for tool in bundle.calls if any(rate.matches(tool) for rate in rates)]
    state.asked += [ToolUse(at=ctx.clock(), role=role, tool=tool, count=bundle.calls[tool]) for tool in limited]
    for name, sealed in bundle.vault.items():
        if name in state.vault and ctx.vault(state.vault).newer(name, sealed):
            state.vault[name] = sealed


def _accept(ctx: Context, desk: Desk, transaction: LedgerTransaction, claim: Claim, bundle: Bundle) -> Run:
    if claim.task.role not in desk.roles:
        reason = "Its role was removed while it ran."
        return Run(id=bundle.run, task=claim.task, at=claim.at, outcome="blocked", reason=reason, usage=bundle.usage)
    bundle = bundle_checks.checked(bundle, desk, claim.task, ctx.secrets)
    addresses.enter(transaction, bundle.addresses)
    task = conversations.transcribed(claim.task, bundle.heard)
    run = Run(id=bundle.run, task=task, at=claim.at, **bundle.model_dump(include=_RECORDED))
    run.asked = abridged(
        [*map(str, bundle.actions), *(f"a change to {code(each.path)}" for each in bundle.changes)], 50
    )
    run.billed = ctx.env.get("RUNNER_ENVIRONMENT") == "github-hosted"
    for system in desk.roles[claim.task.role].tool_grants.systems:
        if why := bundle.systems.get(system.name):
            transaction.state.add_trouble(
                f"tool:{job_key(claim.task.role, system.name)}",
                f"{job_key(claim.task.role, system.name)} is unavailable to runs. {why}",
                run.at,
            )
        elif why is not None:
            transaction.state.troubles.pop(f"tool:{job_key(claim.task.role, system.name)}", None)
    if run.outcome in ("done", "quiet"):
        run.remarks += follow_ups.enter(transaction, desk, claim, run, bundle.requests, ctx.clock())
        memory_tools = MemoryProposals(transaction, desk, run, ctx.clock())
        bundle = bundle.model_copy(update={"changes": memory_tools.sift_edits(bundle.changes)})
        memory_tools.take(bundle.requests.memory_requests)
        run.remarks += memory_tools.remarks
        if run.outcome == "quiet" and memory_tools.memos:  # The owner has something to decide after all.
            run.outcome, run.answer = "done", run.reason
        if run.outcome == "done":
            proposing.queue(ctx, desk, transaction, claim, run, bundle, memory_tools.memos)
    return run
