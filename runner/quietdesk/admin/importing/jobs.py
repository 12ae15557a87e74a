"""A job from another assistant, written as a job file."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice
from typing import Any
from zoneinfo import ZoneInfo

from quietdesk.admin.importing.import_scan import ImportItem, ImportScan, SourceTooLarge
from quietdesk.admin.importing.schedules import MOST_TRIGGERS, ImportedSchedule
from quietdesk.base import schedule
from quietdesk.base.errors import DeskError
from quietdesk.base.schedule import Schedule, once
from quietdesk.base.schedule.once import Once
from quietdesk.base.text import one_line, plain

MAX_JOBS = 200


@dataclass
class Draft:
    scan: ImportScan
    origin: str
    name: str
    prompt: str
    enabled: bool = True
    keys: dict[str, str | list[str]] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)
    triggers: list[tuple[Schedule | Once, bool]] = field(default_factory=list)

    def __post_init__(self) -> None:
        if not self.prompt.strip():
            raise DeskError("It has no prompt.")
        if not self.enabled:
            self.remarks.append(f"It is switched off in {self.scan.title}, and so it is here.")

    @contextmanager
    def scheduling(self) -> Iterator[None]:
        """If its schedule cannot come, its prompt still does."""
        try:
            yield
        except DeskError as error:
            self.scan.leave("jobs", f"the schedule of {self.origin}", error.message)
            self.remarks.append(f"Its schedule could not come across. {error.message}")

    def runs(self, when: ImportedSchedule, *, enabled: bool = True) -> None:
        self.triggers += [(each, enabled) for each in when.schedules]
        self.remarks += when.remarks

    def runs_once(self, instant: datetime) -> None:
        if instant <= self.scan.now:
            raise DeskError(f"It was to run once, at {schedule.iso(instant)}, which has passed.")
        self.runs(ImportedSchedule([once.at(instant, self.scan.desk_zone)]))

    def stop_after(self, runs: int) -> None:
        """Replace its repeating schedules with their next few times, each as a one-time schedule."""
        if not self.triggers:
            return
        if runs > MOST_TRIGGERS:
            self.remarks.append(f"There it would stop after {runs} more runs. Here you must switch it off.")
            return
        zone = self.triggers[0][0].zone
        slots = {slot for when, _ in self.triggers for slot in islice(when.after(self.scan.now), runs)}
        self.triggers = [(once.at(slot, zone), True) for slot in sorted(slots)[:runs]]

    def zone(self, named: object, guess: ZoneInfo | None = None) -> ZoneInfo:
        """With none named, the source went by its machine's clock."""
        if named:
            return schedule.zone(str(named))
        zone = self.scan.given_zone or guess or self.scan.desk_zone
        if not self.scan.given_zone:
            remark = f"It names no time zone, so {zone.key} is assumed. If that is wrong, import with --timezone."
            self.remarks.append(remark)
        return zone

    def doubt(self, expected: datetime) -> None:
        """The source's own record of its next run does not fit the zone that was assumed."""
        if self.enabled and not self.scan.given_zone:
            self.enabled = False
            self.remarks.append(
                f"It arrives switched off: {self.scan.title} has its next run at {expected:%H:%M %z}, "
                "which does not fit that zone."
            )

    def unpinned(self, model: object) -> None:
        if model:
            self.remarks.append(f"There it used the model {model}. Here it uses the desk's.")

    def add(self) -> None:
        scan, keys = self.scan, dict(self.keys)
        name = scan.slug(self.name, "job")
        name = "readme-job" if name == "readme" else name
        if name != self.name and self.name:
            keys = {"description": one_line(plain(scan.source.keys.without(self.name)), 120), **keys}
        lines = [f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in keys.items()]
        if len(self.triggers) == 1:
            ((only, on),) = self.triggers
            lines += [f'schedule: "{only.text}"', f"timezone: {only.zone.key}"]
            self.enabled &= on
        elif self.triggers:
            lines.append("triggers:")
            for each, on in self.triggers:
                lines += [f'  - schedule: "{each.text}"', f"    timezone: {each.zone.key}"]
                if not on:
                    lines.append("    enabled: false")
        text = "\n".join(["---", *lines, f"enabled: {str(self.enabled).lower()}", "---", self.prompt.strip(), ""])
        files = {"": text.encode(errors="replace")}
        scan.add(ImportItem("jobs", self.origin, f"jobs/{name}.md", files, list(dict.fromkeys(self.remarks))))


def listed(data: object) -> list[Any]:
    """The jobs in a store, which is a list or has one."""
    found = data.get("jobs") if isinstance(data, dict) else data
    if not isinstance(found, list):
        raise DeskError('It has no list of "jobs".')
    if len(found) > MAX_JOBS:
        raise SourceTooLarge(
            f"There are more than {MAX_JOBS} jobs.", "Delete those that are finished, and import again."
        )
    return found


def label(job: object, number: int) -> str:
    name = (job.get("name") or job.get("id")) if isinstance(job, dict) else None
    return f'the job "{name}"' if name else f"job number {number}"
