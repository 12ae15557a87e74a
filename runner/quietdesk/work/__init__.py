"""The middle stage: run the agent for each ticket. It can read the repository, and write nothing to it."""

import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial

from quietdesk import voice
from quietdesk.base.errors import DeskError
from quietdesk.context import Context
from quietdesk.desk.load import Desk
from quietdesk.ledger import addresses, memories, stored_attachments
from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.ledger.lease_files import LeaseFile
from quietdesk.ledger.state import Claim
from quietdesk.memory.role_memory import RoleMemory
from quietdesk.model.task import Task, Ticket
from quietdesk.work import prompt, quotable_texts, starting_texts
from quietdesk.work.agent import Agent, Prompt
from quietdesk.work.broker.follow_up_tools import FollowUpTools
from quietdesk.work.broker.memory_tools import MemoryTools
from quietdesk.work.broker.session import Session
from quietdesk.work.broker.tool_calls import ToolCalls
from quietdesk.work.origins import Origins
from quietdesk.work.prompt import conversation
from quietdesk.work.proposed_edits import ProposedEdits
from quietdesk.work.revision import Revision
from quietdesk.work.run import perform
from quietdesk.work.run_inputs import RunInputs
from quietdesk.work.shared_limits import CallAllowance, CallTally, MoneyPool
from quietdesk.work.workspace import WorkspaceFiles


def work(
    ctx: Context, tickets: Sequence[Ticket], send: Callable[[str, bytes], object], lease_file: LeaseFile | None = None
) -> None:
    """`send` gets each run's id and bundle as soon as it ends. `lease_file` is told what each spends, as it goes."""
    state, now, stop = ctx.ledger.refresh(), ctx.clock(), ctx.stop
    # A job that is run again, or starts late, finds its token spent.
    held = [(ticket, claim) for ticket in tickets if (claim := state.claim(ticket)) and claim.expires > now]
    if not held:
        return
    claims = [claim for _, claim in held]
    desk = ctx.trials.get(held[0][0].run) or ctx.committed(claims[0].base)[1]
    roles = {claim.task.role: desk.roles[claim.task.role] for claim in claims}
    transaction, vault = ctx.ledger.read(), ctx.vault(state.vault)
    agent = Agent(ctx.env, ctx.secrets, desk.settings, ctx.checkout.root, stop)
    tally = CallTally(claims, {rate for role in roles.values() for rate in role.rules.rates}, state, now)
    money = {
        name: MoneyPool([each for each in claims if each.task.role == name], role.rules) for name, role in roles.items()
    }
    forgotten_files = memories.hidden_files(memories.forgotten(transaction))
    contents = {
        name: WorkspaceFiles.of(desk.files, role.rules).without(forgotten_files) for name, role in roles.items()
    }

    reading = threading.Lock()

    shelves = {name: RoleMemory(desk, name, transaction, now) for name in roles}

    def address_history() -> addresses.AddressHistory:
        with reading:
            return addresses.load(transaction)

    def tell(
        claim: Claim,
        memory_tools: MemoryTools,
        tool_calls: ToolCalls,
        task: Task,
        session: Session,
        attachments: Mapping[str, bytes],
    ) -> Prompt:
        with reading:  # A mirror serves one thread at a time.
            occasion = prompt.PromptInputs(desk, task, claim.mode, shelves[task.role], transaction, now)
            memory_tools.task = task
            memory_tools.given = quotable_texts.of(
                occasion, contents[task.role], partial(stored_attachments.load, ctx.attachment_store)
            )
            tool_calls.origins.begin(starting_texts.of(occasion, contents[task.role], attachments))
            return prompt.joined(prompt.parts(occasion, session.offered, tool_calls.systems))

    def run(assignment: RunInputs) -> None:
        purse = money[assignment.tool_calls.role.name]
        bundle = perform(assignment, purse.for_next_run())
        purse.spend(bundle.usage.cost)
        bundle.vault = dict(vault.changed)
        send(bundle.run, bundle.model_dump_json().encode())

    with ExitStack() as stack:
        benches = {name: stack.enter_context(closing(ctx.tool_router(desk, name, vault))) for name in roles}
        assignments = []
        for ticket, claim in held:
            role, job = roles[claim.task.role], desk.job_for(claim.task)
            calls = CallAllowance(tally, role.rules.rates)
            tool_calls = ToolCalls(benches[role.name], job, claim.mode, calls, ctx.secrets, Origins(address_history))
            follow, speech = (
                FollowUpTools(desk, claim.task, state, tool_calls, now),
                voice.connect(desk.settings.voice, ctx.env),
            )
            memory_tools = MemoryTools(
                desk, claim.task, ticket.run, shelves[role.name], transaction, ctx.cache, tool_calls, reading
            )
            told = partial(tell, claim, memory_tools, tool_calls)
            given = RunInputs(
                ticket, claim.task, told, contents[role.name], agent, tool_calls, follow, memory_tools, speech
            )
            if lease_file:
                given.agent = replace(agent, on_spend=partial(lease_file.spend, ticket.run))
            assignments.append(given)
            _gather(ctx, transaction, given)
        pool = stack.enter_context(ThreadPoolExecutor(min(each.lanes for each in money.values())))
        try:
            for future in [pool.submit(run, each) for each in assignments]:
                future.result()
        except KeyboardInterrupt:
            stop.set()
            pool.shutdown(cancel_futures=True)
            raise


def _gather(ctx: Context, transaction: LedgerTransaction, given: RunInputs) -> None:
    """Add the files that came with a message, and the open pull requests that the run starts from."""
    task, load = given.task, partial(stored_attachments.load, ctx.attachment_store)
    try:
        given.attachments = {path: load(each.ref) for path, each in conversation.files(task, transaction).items()}
        given.recordings = {
            each.id: load(each.recordings[0].ref) for each in task.said if each.recordings and not each.spoken
        }
        if revision := Revision.of(ctx, transaction, given.tool_calls.role, task):
            given.revision = revision
            given.content = revision.content.without(memories.hidden_files(memories.forgotten(transaction)))
        elif given.ticket.run not in ctx.trials:
            given.proposed = ProposedEdits.of(ctx, transaction, given.tool_calls.role, task, given.content)
            given.content = given.content.with_edits(given.proposed.edits)
    except DeskError as error:
        given.fault = f"What the run starts from could not be read. {error}"


def preview(ctx: Context, desk: Desk, task: Task) -> list[prompt.PromptPart]:
    """What a run of `task` would be told at this moment."""
    role, job, transaction, now = desk.roles[task.role], desk.job_for(task), ctx.ledger.read(), ctx.clock()
    vault, mode = ctx.vault(transaction.state.vault), role.mode(job)
    with closing(ctx.tool_router(desk, role.name, vault)) as tool_router:
        calls = CallAllowance(CallTally([], set(), transaction.state, now), ())
        tool_calls = ToolCalls(tool_router, job, mode, calls, ctx.secrets, Origins(addresses.AddressHistory))
        tool_calls.open()
        ctx.keep(vault)
    session = Session(tool_calls, ctx.checkout.root, ctx.checkout.root)
    occasion = prompt.PromptInputs(desk, task, mode, RoleMemory(desk, role.name, transaction, now), transaction, now)
    return prompt.parts(occasion, session.offered, tool_calls.systems)
