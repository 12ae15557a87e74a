"""A run's tool calls, made in this process with no agent."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from quietdesk.ledger.addresses import AddressHistory
from quietdesk.work.broker.hands import Hands
from quietdesk.work.origins import Origins
from quietdesk.work.pool import Calls, Tally


@contextmanager
def tool_calls(desk, job_key: str = "brief") -> Iterator[Hands]:
    """Yield the broker's side of a run of this job, with its systems open."""
    with desk.office() as office:
        loaded = office.on_disk()
        job = loaded.job(job_key)
        allowance = Calls(Tally([], set(), office.ledger.page().state, office.clock()), ())
        with closing(office.bench(loaded, job.role, office.vault({}))) as bench:
            hands = Hands(bench, job, bench.role.mode(job), allowance, office.secrets, Origins(AddressHistory))
            hands.open()
            yield hands


def call(hands: Hands, name: str, **arguments: object) -> str:
    [tool] = [tool for tool in hands.tools if tool.name == name]
    return hands.call(tool, arguments)
