"""A run's tool calls, made in this process with no agent."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from quietdesk.ledger.addresses import AddressHistory
from quietdesk.work.broker.tool_calls import ToolCalls
from quietdesk.work.origins import Origins
from quietdesk.work.shared_limits import CallAllowance, CallTally


@contextmanager
def tool_calls(desk, job_key: str = "brief") -> Iterator[ToolCalls]:
    """Yield the broker's side of a run of this job, with its systems open."""
    with desk.office() as office:
        loaded = office.desk_on_disk()
        job = loaded.job(job_key)
        allowance = CallAllowance(CallTally([], set(), office.ledger.read().state, office.clock()), ())
        with closing(office.tool_router(loaded, job.role, office.vault({}))) as router:
            calls = ToolCalls(
                router, job, router.role.mode(job), allowance, office.secrets, Origins(AddressHistory), office.clock()
            )
            calls.open()
            yield calls


def call(calls: ToolCalls, name: str, **arguments: object) -> str:
    [tool] = [tool for tool in calls.tools if tool.name == name]
    return calls.call(tool, arguments)
