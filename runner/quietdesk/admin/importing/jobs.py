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
from quietdesk.base.text import one_line, with_plain_punctuation

MAX_JOBS = 200


@dataclass
class JobDraft:
    """A job that is being read. `finish` adds its file to the scan."""

    scan: ImportScan
    origin: str
    name: str
    prompt: str
    enabled: bool = True
    fields: dict[str, str | list[str]] = field(default_factory=dict)
    """Its frontmatter, other than its schedule."""
    remarks: list[str] = field(default_factory=list)
    triggers: list[tuple[Schedule | Once, bool]] = field(default_factory=list)
    """Each schedule, and whether it is switched on."""

    def __post_init__(self) -> None:
        if not self.prompt.strip():
            raise DeskError("It has no prompt.")
        if not self.enabled:
            self.remarks.append(f"It is switched off in {self.scan.title}, and so it is here.")

    @contextmanager
    def scheduling(self) -> Iterator[None]:
        """Turn an error in reading the schedule into a remark, so that the prompt still comes across."""
        try:
            yield
        except DeskError as error:
            self.scan.skip("jobs", f"the schedule of {self.origin}", error.message)
            self.remarks.append(f"Its schedule could not come across. {error.message}")

    def add_schedule(self, imported: ImportedSchedule, *, enabled: bool = True) -> None:
        self.triggers += [(when, enabled) for when in imported.schedules]
        self.remarks += imported.remarks

    def add_one_time(self, instant: datetime) -> None:
        if instant <= self.scan.now:
            raise DeskError(f"It was to run once, at {schedule.iso(instant)}, which has passed.")
        self.add_schedule(ImportedSchedule([once.at_instant(instant, self.scan.desk_zone)]))

    def stop_after(self, runs: int) -> None:
        """Replace its repeating schedules with their next few times, each as a one-time schedule."""
        if not self.triggers:
            return
        if runs > MOST_TRIGGERS:
            self.remarks.append(f"There it would stop after {runs} more runs. Here you must switch it off.")
            return
        zone = self.triggers[0][0].zone
        slots = {slot for when, _ in self.triggers for slot in islice(when.after(self.scan.now), runs)}
        self.triggers = [(once.at_instant(slot, zone), True) for slot in sorted(slots)[:runs]]

    def zone(self, name: object, guess: ZoneInfo | None = None) -> ZoneInfo:
        """Return the zone with this name. With no name, the source went by its machine's clock.

        That is the zone which the owner gave. Failing that, `guess` or the desk's is assumed, with a remark.
        """
        if name:
            return schedule.zone(str(name))
        if self.scan.given_zone:
            return self.scan.given_zone
        zone = guess or self.scan.desk_zone
        self.remarks.append(
            f"It names no time zone, so {zone.key} is assumed. If that is wrong, import with --timezone."
        )
        return zone

    def switch_off_for_zone(self, next_run: datetime) -> None:
        """Switch the job off, because the source's record of its next run does not fit the zone that was assumed."""
        if self.enabled and not self.scan.given_zone:
            self.enabled = False
            self.remarks.append(
                f"It arrives switched off: {self.scan.title} has its next run at {next_run:%H:%M %z}, "
                "which does not fit that zone."
            )

    def remark_on_model(self, model: object) -> None:
        if model:
            self.remarks.append(f"There it used the model {model}. Here it uses the desk's.")

    def finish(self) -> None:
        """Add the job's file to the scan."""
        slug = self.scan.slug(self.name, "job")
        if slug == "readme":
            slug = "readme-job"
        text = "\n".join(["---", *self._frontmatter(slug), "---", self.prompt.strip(), ""])
        files = {"": text.encode(errors="replace")}
        self.scan.add(ImportItem("jobs", self.origin, f"jobs/{slug}.md", files, list(dict.fromkeys(self.remarks))))

    def _frontmatter(self, slug: str) -> list[str]:
        fields = self.fields
        if self.name and self.name != slug:
            fields = {
                "description": one_line(with_plain_punctuation(self.scan.source.secrets.redact(self.name)), 120),
                **fields,
            }
        lines = [f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in fields.items()]
        enabled = self.enabled
        if len(self.triggers) == 1:
            when, is_on = self.triggers[0]
            lines += [f'schedule: "{when.text}"', f"timezone: {when.zone.key}"]
            enabled = enabled and is_on
        elif self.triggers:
            lines.append("triggers:")
            for when, is_on in self.triggers:
                lines += [f'  - schedule: "{when.text}"', f"    timezone: {when.zone.key}"]
                if not is_on:
                    lines.append("    enabled: false")
        return [*lines, f"enabled: {str(enabled).lower()}"]


def job_list(store: object) -> list[Any]:
    """Return the jobs in a store, which is a list or has one under "jobs"."""
    jobs = store.get("jobs") if isinstance(store, dict) else store
    if not isinstance(jobs, list):
        raise DeskError('It has no list of "jobs".')
    if len(jobs) > MAX_JOBS:
        fix = "Delete those that are finished, and import again."
        raise SourceTooLarge(f"There are more than {MAX_JOBS} jobs.", fix)
    return jobs


def stored_name(stored: dict[str, Any]) -> str:
    return str(stored.get("name") or stored.get("id") or "")


def label(stored: object, number: int) -> str:
    """Return the words by which the owner is told of a stored job, however broken it is."""
    if isinstance(stored, dict) and (name := stored_name(stored)):
        return f'the job "{name}"'
    return f"job number {number}"
