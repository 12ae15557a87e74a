"""Whether anything wakes the desk, and how long it has really been left between ticks."""

from collections.abc import Iterator
from datetime import timedelta
from itertools import pairwise
from statistics import median

from quietdesk.admin.doctor.finding import Finding
from quietdesk.base import schedule
from quietdesk.base.text import abridged, count
from quietdesk.context import Context
from quietdesk.desk import workflow_schedule
from quietdesk.desk.load import Desk
from quietdesk.services.local_forge import LocalForge
from quietdesk.services.telegram import Telegram

_RECENT = timedelta(days=7)
_SILENT = timedelta(days=1)
_SERVE = "Run `quietdesk serve`, or tick from cron (docs/running.md)."


def gaps(ctx: Context, desk: Desk, switch: str | None) -> Iterator[Finding]:
    """`switch` is the schedule's variable on GitHub, where that is known."""
    now, roles = ctx.clock(), {role.name for role in desk.working}
    jobs = [job for job in desk.jobs.values() if (job.schedules or job.watches) and job.role in roles]
    if not (jobs or desk.settings.chat.home):
        fix = "Set `enabled: true` in a file under jobs/, and commit."
        yield Finding("schedule", "note", "No job is switched on, so the desk works only when asked.", fix)
        return
    here = LocalForge(ctx.checkout).wakeups() if ctx.cache.exists() else []
    ticks = sorted({*here, *(ctx.forge.wakeups() if ctx.github else ())})
    scheduled = bool(ctx.github) and (switch is None or workflow_schedule.is_on(switch))
    if not scheduled and not (here and now - here[-1] <= _SILENT):
        if ctx.github:
            message = f"The schedule is off ({workflow_schedule.SWITCH} is not `on`), and nothing here ticks."
            yield Finding("schedule", "warning", message, f"Run `quietdesk setup --schedule`. Or: {_SERVE}")
        else:
            since = f"for {schedule.spoken(now - ticks[-1])}" if ticks else "yet"
            yield Finding("schedule", "warning", f"Nothing has ticked this desk {since}.", _SERVE)
        return
    if not ticks:
        yield Finding("schedule", "note", "No scheduled run has come yet. GitHub's first can take hours.")
        return
    fix = f"GitHub delays and drops scheduled runs, and stops them when the allowance is spent. {_SERVE}"
    fix = fix if scheduled else "Keep the machine awake, and `quietdesk serve` running."
    if now - ticks[-1] > _SILENT:
        yield Finding("schedule", "warning", f"The last tick was {schedule.spoken(now - ticks[-1])} ago.", fix)
        return
    spans = [later - earlier for earlier, later in pairwise(ticks) if now - later <= _RECENT]
    longest = max([*spans, now - ticks[-1]])
    said = f"The last tick was {schedule.spoken(max(now - ticks[-1], timedelta()))} ago."
    if spans:
        usual = timedelta(seconds=median(each.total_seconds() for each in spans))
        said += f" Of {count(len(spans), 'gap')}, the usual was {schedule.spoken(usual)}"
        said += f" and the longest {schedule.spoken(longest)}."
    if at_risk := [job.key for job in jobs if job.schedules and job.max_late < longest]:
        message = f"{said} That is more than the max_late of {', '.join(abridged(at_risk, 5))}, which can be missed."
        yield Finding("schedule", "warning", message, f"Raise max_late. {fix}")
    elif desk.settings.telegram_user_ids and Telegram.keeps and longest > Telegram.keeps:
        yield Finding("schedule", "warning", f"{said} Telegram drops a message after 24 hours.", fix)
    else:
        yield Finding("schedule", "ok", said)
