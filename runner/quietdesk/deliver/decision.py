"""A run's edits as a Decision pull request, with what `check` and `next` would say of them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import islice
from pathlib import Path
from zoneinfo import ZoneInfo

from quietdesk import schedule
from quietdesk.deliver import shown
from quietdesk.desk.job import Job
from quietdesk.desk.load import Desk, load
from quietdesk.memory import skills
from quietdesk.model import action_file
from quietdesk.model.action import Action
from quietdesk.model.bundle import Change
from quietdesk.model.effects import Proposal
from quietdesk.model.errors import DeskError
from quietdesk.model.files import Overlay
from quietdesk.model.markdown import inert, quoted
from quietdesk.model.run import Run
from quietdesk.model.text import abridged, clip, code, count

_LISTED = 20
_ROOM_FOR_ACTIONS = 35_000
_ROOM_FOR_EDITS = 12_000
_REMARKS = "\n\n## What the run said\n\n"


def listed(paths: Sequence[str]) -> str:
    return ", ".join(map(code, paths)) if len(paths) <= 3 else count(len(paths), "file")


def without_remarks(body: str) -> str:
    """In chat the owner has had the run's own words already. Those are quoted, so the last such heading is ours."""
    return body.rpartition(_REMARKS)[0] or body


def compose(
    run: Run,
    base: str,
    all_changes: list[Change],
    all_actions: list[Action],
    desk: Desk,
    root: Path,
    dropped: Sequence[int] = (),
) -> Proposal:
    """An item keeps its number when others are `dropped`."""
    numbered = {number: each for number, each in enumerate(all_actions, 1) if number not in dropped}
    edits = {number: each for number, each in enumerate(all_changes, len(all_actions) + 1) if number not in dropped}
    actions, changes = list(numbered.values()), list(edits.values())

    def verb(change: Change) -> str:
        return "Delete" if change.content is None else "Edit" if change.path in desk.files.modes else "Add"

    when, folder = schedule.local(run.at, desk.settings.timezone), desk.roles[run.task.role].folder
    merging = f"**Merging performs {count(len(actions), 'action')}**, in order" if actions else "Merge to accept this"
    who = run.task.role if run.task.kind == "chat" else run.task.label
    origin = f"**{who}** proposed it on {when}, and it expires in seven days."
    parts = [f"{merging}. Closing rejects it for good. {origin}"]
    topics = []
    if actions:
        tally = Counter(action.tool for action in actions)
        topics += [f"{tool} \N{MULTIPLICATION SIGN}{number}" if number > 1 else tool for tool, number in tally.items()]
        parts += [
            *shown.within(numbered, _ROOM_FOR_ACTIONS),
            "To change an action, edit its file or say how in a comment. `/drop N` leaves one out.",
        ]
    if changes:
        one = f"{verb(changes[0]).lower()} {changes[0].path}"
        topics.append(one if len(changes) == 1 else f"change {count(len(changes), 'file')}")
        before = desk.files.read(change.path for change in changes)
        files = [
            f"### {number}. {verb(each)} {code(clip(each.path, 150))}"
            + (f"\n\n{shown.edit(before.get(each.path), each.content)}" if each.content is not None else "")
            for number, each in edits.items()
        ]
        findings = [inert(clip(line, 300)) for line in _findings(run, changes, desk, root)]
        parts += ["## Files", *shown.fitted(files, _ROOM_FOR_EDITS, "file")]
        parts += ["## Checks", "\n".join(f"- {line}" for line in abridged(findings, _LISTED))]
    body = "\n\n".join(parts) + _REMARKS + clip(quoted(run.answer), 4_000)
    papers = [
        Change(path=action_file.path(folder, run.id, number, action), content=action_file.render(action).encode())
        for number, action in enumerate(all_actions, 1)
    ]
    title = inert(clip(f"Decision: {', '.join(topics)}", 120))
    return Proposal(
        run=run.id,
        role=run.task.role,
        base=base,
        title=title,
        body=body,
        changes=all_changes + papers,
        dropped=list(dropped),
    )


def _findings(run: Run, changes: Sequence[Change], desk: Desk, root: Path) -> Iterator[str]:
    try:
        after = load(Overlay(desk.files, {change.path: change.content for change in changes}), root)
    except DeskError as error:
        yield f"**Error:** {error}"
        return
    for new, old in skills.near_copies(changes, desk.files).items():
        yield f"**Warning:** {code(new)} is nearly the same as {code(old)}. Improving that one may serve better."
    problems = [problem for problem in after.problems if problem not in desk.problems]
    yield from (f"**{problem.severity.title()}:** {problem}" for problem in problems)
    if not problems:
        yield "`quietdesk check` finds nothing wrong."
    zone = after.settings.timezone
    for job in after.jobs.values():
        if job != desk.jobs.get(job.key):
            yield f"**{job.key}** {_when_it_would_run(job, zone, run.at)}"


def _when_it_would_run(job: Job, zone: ZoneInfo, now: datetime) -> str:
    if not job.schedules:
        return "would run when its sensors have news." if job.watches else "would not run by itself."
    times = [schedule.dated(time, zone, now) for time in islice(job.times(now), 3)]
    sentences = []
    if times:
        is_only_time = len(job.one_times) == len(job.schedules) == 1
        sentences.append(f"would run {'once, ' if is_only_time else ''}on {', '.join(times)} ({zone.key}).")
    if passed := [schedule.dated(once.instant, zone, now) for once in job.one_times if once.instant <= now]:
        sentences.append(
            f"is set for {', '.join(passed)} ({zone.key}), which **has passed**. "
            "Unless it has had that run, it would be due as soon as you merge."
        )
    return " It ".join(sentences)
