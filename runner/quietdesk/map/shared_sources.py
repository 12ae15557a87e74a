"""Finds the sensors of different roles that read the same source."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from quietdesk.desk.load import Desk
from quietdesk.model.sensors import Sensor
from quietdesk.model.task import ASSISTANT, NEWS, job_key


@dataclass(frozen=True, eq=False)
class Watcher:
    """A job that is woken by one sensor's news."""

    role: str
    job: str
    sensor: Sensor
    rehearsing: bool

    @property
    def place(self) -> tuple[str, str]:
        return self.role, self.sensor.name


def source_name(sensor: Sensor, repository: str = "") -> str:
    """Return a name, fit for a file, that is the same for sensors which can show the same item.

    `repository` is the desk's own. The name is stored, so a change to it makes every item news again.
    """
    label, identity = _label_and_identity(sensor, repository)
    slug = re.sub(r"[^a-z0-9]+", "-", label.lower()).strip("-")[:50]
    digest = hashlib.sha256(f"{sensor.kind} {identity}".encode(errors="replace")).hexdigest()[:6]
    return f"{slug}-{digest}"


def _label_and_identity(sensor: Sensor, repository: str) -> tuple[str, str]:
    """Return what may be shown of a sensor's source, and what tells it from other sources of its kind."""
    value = sensor.options[sensor.kind]
    match sensor.kind:
        case "github":
            listing = f"github {value} {sensor.options.get('repo', repository)}".lower()
            return listing, listing
        case "mcp" if sensor.options.get("summarise") == "count":  # A count is an item of the sensor's own making.
            return value, f"{value} {sensor.file} {sensor.name}"
        case "mcp":
            return value, value
        case "command":
            program = value.split()[0]
            return program, program
        # An address can hold a key, so only its digest is shown.
        case "json":
            return sensor.kind, value.partition("?")[0]
        case "feed" | "page":
            return sensor.kind, value
        case _:
            return sensor.kind, sensor.kind


def watchers_by_source(desk: Desk, repository: str = "") -> dict[str, list[Watcher]]:
    """Return the watchers of each source whose news wakes more than one role."""
    by_source: dict[str, list[Watcher]] = defaultdict(list)
    for watcher in _watchers(desk):
        by_source[source_name(watcher.sensor, repository)].append(watcher)
    return {name: watchers for name, watchers in by_source.items() if _are_of_several_roles(watchers)}


def _are_of_several_roles(watchers: list[Watcher]) -> bool:
    return len({watcher.role for watcher in watchers}) > 1


def _watchers(desk: Desk) -> Iterator[Watcher]:
    """Yield every watcher, with those of broken coworkers. A job that runs by the clock alone takes no part."""
    for job in desk.jobs.values():
        if job.watches:
            role = desk.roles[job.role]
            for name in job.sensors:
                yield Watcher(job.role, job.key, role.sensors[name], rehearsing=role.mode(job) == "dry-run")
    for role in desk.roles.values():
        if role.broken and role.name != ASSISTANT:
            for sensor in role.sensors.values():
                yield Watcher(role.name, job_key(role.name, NEWS), sensor, rehearsing=role.mode(None) == "dry-run")
