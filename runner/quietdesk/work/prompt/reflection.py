"""What a journal or a weekly review is shown: the span's runs, the goals, and the facts that need a look."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import islice

from quietdesk.base import schedule, words
from quietdesk.base.text import fenced, one_line
from quietdesk.desk.job import SPANS, Job
from quietdesk.desk.load import Desk
from quietdesk.ledger import history
from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.map.work_map import WorkMap
from quietdesk.memory.facts import Fact
from quietdesk.memory.role_memory import RoleMemory
from quietdesk.model.run import Run
from quietdesk.model.task import ASSISTANT
from quietdesk.work.prompt.recent_activity import listing

_ROOM = 24_000
_RUNS = 150
_GOALS = (
    '# Open goals\n\n"Possibly related" comes from matching words, which misses work that is put in other words. '
    "Judge each goal from the runs below. They show only what passed through the desk, not all that was done."
)
_CLIPPED = "Long ones are cut short, and `mcp__desk__recall` searches the whole of them."
_TIDYING = (
    "Call `mcp__desk__forget` for any that no longer holds, or `mcp__desk__remember` with `replaces` if it has "
    "changed. The runner asks the owner whether the others still hold."
)


def parts(
    chart: WorkMap, job: Job, role_memory: RoleMemory, transaction: LedgerTransaction, due: datetime
) -> Iterator[str]:
    desk = chart.desk
    runs = span(job, transaction, due)
    if job.reflects == "week":
        # A journal repeats the day, and would count its work twice.
        work = [run for run in runs if run.outcome == "done" and not _reflects(run, desk)]
        texts = [(run.task.role, run.task.name, _text(run)) for run in work]
        yield from listing(_GOALS, chart.seen_by(job.role).open_goals(texts))
        lines = [f"{each.name}, due on {each.review}: {each.text}" for each in role_memory.due[:20]]
        yield from listing(f"# Facts that are up for review\n\n{_TIDYING}", lines)
        lines = [f"{a.name}: {a.text} / {b.name}: {b.text}" for a, b in islice(_alike(role_memory), 5)]
        yield from listing("# Facts that are alike\n\nIf one sentence would do, remember it in place of both.", lines)
    # A journal sums up a day, so a busy week keeps those first.
    kept = sorted(runs, key=lambda run: (_reflects(run, desk), run.at))[-_RUNS:]
    each = _ROOM // max(1, len(kept))
    lines = [one_line(_digest(run, desk, each // 3), min(each, 1_500)) for run in sorted(kept, key=lambda run: run.at)]
    heading = f"# The past {job.reflects}\n\n{len(kept)} of {len(runs)} runs, as unreviewed data. {_CLIPPED}"
    yield "\n".join([heading, fenced("\n".join(lines))])


def span(job: Job, transaction: LedgerTransaction, due: datetime) -> list[Run]:
    runs = [
        run for run in history.since(transaction, due - SPANS[job.reflects]) if job.role in (ASSISTANT, run.task.role)
    ]
    return [run for run in runs if run.outcome != "quiet" and run.task.key != job.key]


def _reflects(run: Run, desk: Desk) -> bool:
    return bool((job := desk.job_of(run.task)) and job.reflects)


def _text(run: Run) -> str:
    return "\n".join([run.task.text, *(item.title for batch in run.task.items.values() for item in batch), run.answer])


def _digest(run: Run, desk: Desk, room: int) -> str:
    # An answer's text begins with the role's own question.
    who = "A question and its answer" if run.task.kind == "answer" else "The owner"
    asked = f' {who}: "{one_line(run.task.text, room)}"' if run.task.is_owners else ""
    when = schedule.local(run.at, desk.settings.timezone)
    return f"{when}, {run.task.label}, {run.outcome}.{asked} {run.answer or run.reason}"


def _alike(role_memory: RoleMemory) -> Iterator[tuple[Fact, Fact]]:
    """Each pair comes up once, in the week after the newer was learned."""
    own = list(filter(role_memory.owns, role_memory.facts))
    new = [each for each in own if each.learned and role_memory.today - each.learned <= timedelta(days=7)][:50]
    for index, one in enumerate(new):
        others = (
            other for other in own if other not in new[: index + 1] and words.overlap(one.stems, other.stems) >= 0.5
        )
        yield from ((one, other) for other in islice(others, 1))
