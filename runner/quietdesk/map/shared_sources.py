"""When two sensors look at the same place."""

import hashlib
import re
from collections import defaultdict
from dataclasses import dataclass

from quietdesk.desk.load import Desk
from quietdesk.model.sensors import Sensor
from quietdesk.model.task import ASSISTANT, NEWS, job_key


@dataclass(frozen=True, eq=False)
class Watcher:
    role: str
    job: str
    sensor: Sensor
    rehearsing: bool

    @property
    def place(self) -> tuple[str, str]:
        return self.role, self.sensor.name


def source(sensor: Sensor, repository: str = "") -> str:
    """A name, fit for a file, that is the same for sensors which can show the same item. `repository` is the desk's."""
    options = sensor.options
    value = options[sensor.kind]
    match sensor.kind:
        case "github":
            shown = place = f"github {value} {options.get('repo', repository)}".lower()
        case "mcp":
            # A count is an item of the sensor's own making.
            shown, place = value, f"{value} {sensor.file} {sensor.name}" if _is_count(sensor) else value
        case "command":
            shown = place = value.split()[0]
        case "json" | "feed" | "page":
            # An address can hold a key, so only its digest is shown.
            shown, place = sensor.kind, value.partition("?")[0] if sensor.kind == "json" else value
        case _:
            shown = place = sensor.kind
    digest = hashlib.sha256(f"{sensor.kind} {place}".encode(errors="replace")).hexdigest()[:6]
    return f"{re.sub(r'[^a-z0-9]+', '-', shown.lower()).strip('-')[:50]}-{digest}"


def _is_count(sensor: Sensor) -> bool:
    return sensor.options.get("summarise") == "count"


def shared(desk: Desk, repository: str = "") -> dict[str, list[Watcher]]:
    """The sources whose news wakes more than one role. A job that runs by the clock alone takes no part."""
    jobs = [(job.role, job.key, job.sensors, job) for job in desk.jobs.values() if job.watches]
    broken = [role for role in desk.roles.values() if role.broken and role.name != ASSISTANT]
    found: dict[str, list[Watcher]] = defaultdict(list)
    for name, key, sensors, job in (*jobs, *((x.name, job_key(x.name, NEWS), tuple(x.sensors), None) for x in broken)):
        role = desk.roles[name]
        for sensor in (role.sensors[each] for each in sensors):
            found[source(sensor, repository)].append(Watcher(name, key, sensor, role.mode(job) == "dry-run"))
    return {name: watchers for name, watchers in found.items() if len({each.role for each in watchers}) > 1}
