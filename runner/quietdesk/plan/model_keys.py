"""Whether this host can run a job. On Actions plan holds no model key, and is only told which exist."""

from collections.abc import Mapping

from quietdesk.backends import BACKENDS
from quietdesk.desk.job import Job
from quietdesk.desk.role import Role
from quietdesk.desk.settings import Settings


def lacking(env: Mapping[str, str], settings: Settings, role: Role, job: Job) -> str | None:
    told = dict.fromkeys(keys_of_work_job(env), "held")
    backend = BACKENDS[job.backend]
    if settings.isolation != "host" and not backend.upstream(told | {k: v for k, v in env.items() if v}, job.model):
        return (
            f"There is no key for {backend.TITLE}. Set {' or '.join(backend.KEYS)} (on GitHub, as an Actions "
            'secret). To use a CLI that you are signed in to, set isolation = "host" in assistant/settings.toml.'
        )
    # A job that names its tools cannot do without them. Any other is told what is missing, and goes ahead.
    if job.tools and (missing := [name for system in role.systems(job) for name in system.lacks(env)]):
        return f"{job.name} waits for {' and '.join(missing)}. Set that, and on GitHub also run `quietdesk secrets`."
    return None


def keys_of_work_job(env: Mapping[str, str]) -> set[str]:
    """The names of the keys that the workflow says the work job has."""
    return {name.removeprefix("QUIETDESK_HAS_") for name, value in env.items() if value == "true"}
