"""The secrets and variables that a desk's runs depend on, wherever they are kept."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from quietdesk.backends import BACKENDS
from quietdesk.desk import workflow_secrets
from quietdesk.desk.fields import decode
from quietdesk.desk.load import Desk
from quietdesk.plan.model_keys import keys_of_work_job

CHAT_TOKENS = {"telegram": "TELEGRAM_BOT_TOKEN", "slack": "SLACK_BOT_TOKEN"}
RUNNERS = {"QUIETDESK_RUNNER", "QUIETDESK_WORK_RUNNER"}
ENDPOINTS = {
    "ANTHROPIC_API_KEY": "ANTHROPIC_BASE_URL",
    "CLAUDE_CODE_OAUTH_TOKEN": "ANTHROPIC_BASE_URL",
    "OPENAI_API_KEY": "OPENAI_BASE_URL",
    "TELEGRAM_BOT_TOKEN": "TELEGRAM_API_URL",
    "SLACK_BOT_TOKEN": "SLACK_API_URL",
}
"""By secret: the variable that can name another place to send it."""


@dataclass(frozen=True)
class Need:
    name: str
    user: str
    required: bool


@dataclass(frozen=True)
class ModelNeed:
    backend: str
    name: str

    @property
    def title(self) -> str:
        return BACKENDS[self.backend].TITLE

    @property
    def keys(self) -> list[str]:
        """Any one of these will do."""
        return [key for key in BACKENDS[self.backend].KEYS if self.runs_with([key])]

    def runs_with(self, names: Collection[str]) -> bool:
        return BACKENDS[self.backend].upstream(dict.fromkeys(names, "held"), self.name) is not None


def models(desk: Desk) -> list[ModelNeed]:
    """Those of each role that is at work, and of each job that is switched on."""
    roles = {role.name for role in desk.working}
    jobs = [*desk.manners.values(), *(job for job in desk.jobs.values() if job.schedules or job.watches)]
    return list(dict.fromkeys(ModelNeed(job.backend, job.model) for job in jobs if job.role in roles))


def secrets(desk: Desk) -> list[Need]:
    """Those of tools, sensors, chat and voice."""
    found = [Need(name, each.title(), True) for each, name in CHAT_TOKENS.items() if each in desk.settings.chat.owners]
    if desk.settings.voice.engine == "openai":
        found.append(Need("OPENAI_API_KEY", "voice notes", True))
    for role in desk.working:
        users = [(each.name, each.variables) for each in role.tool_grants.systems]
        for user, variables in users + [(each.name, each.variables) for each in role.sensors.values()]:
            found += [Need(name, user, required) for name, required in variables.items() if name in role.secrets]
    # Of two needs for one secret, one that requires it is kept.
    return sorted({each.name: each for each in sorted(found, key=lambda each: each.required)}.values(), key=str)


def on_github(desk: Desk) -> list[Need]:
    """Less those whose line in the workflow the owner has pointed at something else."""
    text = workflow_text(desk)
    return [
        need
        for need in secrets(desk)
        if re.search(rf"secrets\.{need.name}\b", text) or not re.search(rf"(?m)^ *{need.name}:", text)
    ]


def unpassed(desk: Desk) -> list[str]:
    """The tools' secrets that the workflow does not hand to its stages."""
    return sorted(
        {name for role in desk.working for name in role.secrets} - workflow_secrets.passed(workflow_text(desk))
    )


def workflow_text(desk: Desk) -> str:
    return decode(workflow_secrets.PATH, desk.files.read([workflow_secrets.PATH]).get(workflow_secrets.PATH, b""))


def held(env: Mapping[str, str]) -> set[str]:
    """The names that have a value here or, as the workflow tells the plan job, in the work job."""
    return keys_of_work_job(env) | {name for name, value in env.items() if value.strip()}
