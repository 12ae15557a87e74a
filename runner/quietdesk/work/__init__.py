"""The middle stage: run the agent for each ticket. It can read the repository, and write nothing to it."""

import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial

from quietdesk import voice
from quietdesk.desk.load import Desk
from quietdesk.ledger import addresses, memories, parcels
from quietdesk.ledger.branch import Page
from quietdesk.ledger.lease_files import LeaseFile
from quietdesk.ledger.state import Claim
from quietdesk.memory.shelf import Shelf
from quietdesk.model.errors import DeskError
from quietdesk.model.task import Task, Ticket
from quietdesk.office import Office
from quietdesk.work import conversation, prompt, sources, starting_texts
from quietdesk.work.agent import Agent, Prompt
from quietdesk.work.assignment import Assignment
from quietdesk.work.broker.follow import Follow
from quietdesk.work.broker.hands import Hands
from quietdesk.work.broker.mind import Mind
from quietdesk.work.broker.session import Session
from quietdesk.work.origins import Origins
from quietdesk.work.pool import Calls, Money, Tally
from quietdesk.work.proposed_edits import ProposedEdits
from quietdesk.work.revision import Revision
from quietdesk.work.run import perform
from quietdesk.work.workspace import Content


def work(
    office: Office, tickets: Sequence[Ticket], send: Callable[[str, bytes], object], lease_file: LeaseFile | None = None
) -> None:
    """`send` gets each run's id and bundle as soon as it ends. `lease_file` is told what each spends, as it goes."""
    state, now, stop = office.ledger.refresh(), office.clock(), office.stop
    # A job that is run again, or starts late, finds its token spent.
    held = [(ticket, claim) for ticket in tickets if (claim := state.claim(ticket)) and claim.expires > now]
    if not held:
        return
    claims = [claim for _, claim in held]
    desk = office.trials.get(held[0][0].run) or office.committed(claims[0].base)[1]
    roles = {claim.task.role: desk.roles[claim.task.role] for claim in claims}
    page, vault = office.ledger.page(), office.vault(state.vault)
    agent = Agent(office.env, office.secrets, desk.settings, office.checkout.root, stop)
    tally = Tally(claims, {rate for role in roles.values() for rate in role.rules.rates}, state, now)
    money = {
        name: Money([each for each in claims if each.task.role == name], role.rules) for name, role in roles.items()
    }
    forgotten_files = memories.hidden_files(memories.forgotten(page))
    contents = {name: Content.of(desk.files, role.rules).without(forgotten_files) for name, role in roles.items()}

    reading = threading.Lock()

    shelves = {name: Shelf(desk, name, page, now) for name in roles}

    def address_history() -> addresses.AddressHistory:
        with reading:
            return addresses.load(page)

    def tell(
        claim: Claim, mind: Mind, hands: Hands, task: Task, session: Session, attachments: Mapping[str, bytes]
    ) -> Prompt:
        with reading:  # A mirror serves one thread at a time.
            occasion = prompt.Occasion(desk, task, claim.mode, shelves[task.role], page, now)
            mind.task = task
            mind.given = sources.of(occasion, contents[task.role], partial(parcels.load, office.parcels))
            hands.origins.begin(starting_texts.of(occasion, contents[task.role], attachments))
            return prompt.joined(prompt.parts(occasion, session.offered, hands.systems))

    def run(assignment: Assignment) -> None:
        purse = money[assignment.hands.role.name]
        bundle = perform(assignment, purse.for_next_run())
        purse.spend(bundle.usage.cost)
        bundle.vault = dict(vault.changed)
        send(bundle.run, bundle.model_dump_json().encode())

    with ExitStack() as stack:
        benches = {name: stack.enter_context(closing(office.bench(desk, name, vault))) for name in roles}
        assignments = []
        for ticket, claim in held:
            role, job = roles[claim.task.role], desk.job_for(claim.task)
            calls = Calls(tally, role.rules.rates)
            hands = Hands(benches[role.name], job, claim.mode, calls, office.secrets, Origins(address_history))
            follow, speech = Follow(desk, claim.task, state, hands, now), voice.connect(desk.settings.voice, office.env)
            mind = Mind(desk, claim.task, ticket.run, shelves[role.name], page, office.cache, hands, reading)
            told = partial(tell, claim, mind, hands)
            given = Assignment(ticket, claim.task, told, contents[role.name], agent, hands, follow, mind, speech)
            if lease_file:
                given.agent = replace(agent, on_spend=partial(lease_file.spend, ticket.run))
            assignments.append(given)
            _gather(office, page, given)
        pool = stack.enter_context(ThreadPoolExecutor(min(each.lanes for each in money.values())))
        try:
            for future in [pool.submit(run, each) for each in assignments]:
                future.result()
        except KeyboardInterrupt:
            stop.set()
            pool.shutdown(cancel_futures=True)
            raise


def _gather(office: Office, page: Page, given: Assignment) -> None:
    """Add the files that came with a message, and the open pull requests that the run starts from."""
    task, load = given.task, partial(parcels.load, office.parcels)
    try:
        given.attachments = {path: load(each.ref) for path, each in conversation.files(task, page).items()}
        given.recordings = {
            each.id: load(each.recordings[0].ref) for each in task.said if each.recordings and not each.spoken
        }
        if revision := Revision.of(office, page, given.hands.role, task):
            given.revision = revision
            given.content = revision.content.without(memories.hidden_files(memories.forgotten(page)))
        elif given.ticket.run not in office.trials:
            given.proposed = ProposedEdits.of(office, page, given.hands.role, task, given.content)
            given.content = given.content.with_edits(given.proposed.edits)
    except DeskError as error:
        given.fault = f"What the run starts from could not be read. {error}"


def preview(office: Office, desk: Desk, task: Task) -> list[prompt.Part]:
    """What a run of `task` would be told at this moment."""
    role, job, page, now = desk.roles[task.role], desk.job_for(task), office.ledger.page(), office.clock()
    vault, mode = office.vault(page.state.vault), role.mode(job)
    with closing(office.bench(desk, role.name, vault)) as bench:
        calls = Calls(Tally([], set(), page.state, now), ())
        hands = Hands(bench, job, mode, calls, office.secrets, Origins(addresses.AddressHistory))
        hands.open()
        office.keep(vault)
    session = Session(hands, office.checkout.root, office.checkout.root)
    occasion = prompt.Occasion(desk, task, mode, Shelf(desk, role.name, page, now), page, now)
    return prompt.parts(occasion, session.offered, hands.systems)
