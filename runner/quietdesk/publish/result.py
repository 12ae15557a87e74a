"""A finished run as the owner reads it: a file, lines in the highlights, and part of a pull request."""

from collections.abc import Sequence
from zoneinfo import ZoneInfo

from quietdesk.base import schedule
from quietdesk.base.markdown.escaping import inert
from quietdesk.base.markdown.first_line import first_line, protected
from quietdesk.base.text import one_line
from quietdesk.desk.role import Role
from quietdesk.ledger.state import TimedLine
from quietdesk.model.pull_request_content import Result
from quietdesk.model.run import Run

_VERDICTS = {"pass": "passed its evals", "fail": "failed its evals", "ungraded": "could not be graded"}


def compose(run: Run, role: Role, receipt: Sequence[str], moments: Sequence[TimedLine], zone: ZoneInfo) -> Result:
    name = run.task.name
    file = f"results/{name}/{run.at.astimezone(zone):%Y-%m-%d-%H%M}-{run.id[-8:]}.md"
    receipt = [*warnings(run), *receipt]
    gist = protected(one_line(first_line(run.answer), 160))
    own = TimedLine(at=run.at, text=f"**{name}** done: {gist} ([result](../{file}))")
    highlights = _by_day([*moments, own], role, zone)
    return Result(
        run=run.id,
        role=role.name,
        task=name,
        at=run.at,
        path=f"{role.folder}/{file}",
        heading=f"{name}, {schedule.local(run.at, zone)}",
        answer=run.answer,
        asked=run.task.text if run.task.traits.is_owners_message else "",
        receipt=[*run.remarks, *receipt],
        facts=_facts(run, zone),
        highlights=highlights,
    )


def warnings(run: Run) -> list[str]:
    if run.grade and run.grade.verdict != "pass":
        return [f"**It {_VERDICTS[run.grade.verdict]}.** {one_line(run.grade.remarks, 1000)}"]
    return []


def _facts(run: Run, zone: ZoneInfo) -> str:
    tokens = run.usage.input_tokens + run.usage.output_tokens
    facts = [
        f"{tokens:,} tokens",
        f"${run.usage.cost:.2f}" if not 0 < run.usage.cost < 0.005 else "under a cent",
    ]
    if run.lateness:
        facts.insert(0, f"{schedule.spoken(run.lateness)} late (due {schedule.local(run.task.due, zone)})")
    if run.grade and run.grade.verdict == "pass":
        facts.append(_VERDICTS["pass"])
    return " · ".join(facts)


def _by_day(moments: Sequence[TimedLine], role: Role, zone: ZoneInfo) -> dict[str, list[str]]:
    days: dict[str, list[str]] = {}
    for moment in sorted(moments, key=lambda moment: moment.at):
        at = moment.at.astimezone(zone)
        days.setdefault(f"{role.folder}/highlights/{at:%Y-%m-%d}.md", []).append(f"- {at:%H:%M} {inert(moment.text)}")
    return days
