"""Whether this host can run a job. On Actions plan holds no model key, and is only told which exist."""

from collections.abc import Mapping

from quietdesk.desk.job import Job
from quietdesk.desk.role import Role
from quietdesk.desk.settings import Settings


def what_is_missing(env: Mapping[str, str], settings: Settings, role: Role, job: Job) -> str | None:
    """Return what a job lacks in order to run here, as words for the owner, or None."""
    from quietdesk.backends import BACKENDS  # An idle tick has no job to ask about.

    available = dict.fromkeys(keys_of_work_job(env), "held") | {name: value for name, value in env.items() if value}
    backend = BACKENDS[job.backend]
    if settings.isolation != "host" and not backend.upstream(available, job.model):
        return (
            f"There is no key for {backend.TITLE}. Set {' or '.join(backend.KEYS)} (on GitHub, as an Actions "
            'secret). To use a CLI that you are signed in to, set isolation = "host" in assistant/settings.toml.'
        )
    # A job that names its tools cannot do without them. Any other is told what is missing, and goes ahead.
    if not job.tools:
        return None
    if missing := [name for system in role.systems(job) for name in system.missing_variables(env)]:
        return f"{job.name} waits for {' and '.join(missing)}. Set that, and on GitHub also run `quietdesk secrets`."
    return None


def keys_of_work_job(env: Mapping[str, str]) -> set[str]:
    """Return the names of the keys that the workflow says the work job has."""
    return {name.removeprefix("QUIETDESK_HAS_") for name, value in env.items() if value == "true"}
