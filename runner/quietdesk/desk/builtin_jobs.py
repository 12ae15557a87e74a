"""The jobs that a role has without a job file: its rituals, its news, and answering what is sent to it."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace

from quietdesk.base import schedule
from quietdesk.base.markdown.bullets import outline
from quietdesk.base.text import fenced
from quietdesk.desk import chat_settings
from quietdesk.desk.fields import Fields
from quietdesk.desk.job import LONGEST_TIMEOUT, Job, Trigger, default_max_late
from quietdesk.desk.role import Role
from quietdesk.desk.settings import BACKENDS, Settings, model_name
from quietdesk.model.task import NEWS, Task

_SETTING = re.compile(r"[*_]*(backend|model|timeout|topic)[*_]*:[*_ ]*+`?([^\s`]+)`?", re.IGNORECASE)
_REFLECTS = re.compile(r"reflect on the (day|week)\b", re.IGNORECASE)
_NEWS = (
    "Deal with each item under News as your role says. An item is not shown again unless it changes, so pass over "
    "none: if one must wait, call `put_off`. If none needs anything from you, call `noop`."
)
_ROUTED = (
    "Several coworkers sense each item under News, and the map gives it to none that can take it. Its first line says "
    "why. Deal with it, hand it to a colleague, or tell the owner. Where a line in the map would settle whose such "
    "items are, propose it. An item is not shown again unless it changes, so if one must wait, call `put_off`. If none "
    "needs anything, call `noop`."
)
_OUTSIDE = (
    "The owner has not answered this question of yours, and the next step on your escalation path is the person named "
    "below. If one of your tools can reach them, put it to them: that is an action like any other. If none can, say so."
)
_INTRODUCTIONS = {
    "escalation": (
        "The owner has not answered this question from your colleague {}, and you are next on its escalation path. "
        "Your result goes back to them as advice: you cannot answer for the owner. If you cannot help, call `noop`."
    ),
    "handoff": "Your colleague {} hands you this. Your own role and rules come first. Your result goes back to them.",
    "reply": "This is the reply of your colleague {} to what you handed over. If it needs nothing more, call `noop`.",
    "outcome": (
        "This is what became of your actions. Finish your task from here. If it needs nothing more, call `noop`."
    ),
}


def manner(role: Role, settings: Settings) -> Job:
    """How the role's runs are made, from lines such as "Model: sonnet" in its ROLE.md."""
    file, text = role.doc("role")
    read = outline(file, text)
    found = [match for line in (*read.prose, *read.bullets) if (match := _SETTING.fullmatch(line.text))]
    fields = Fields(file, text, {match[1]: match[2] for match in found})
    backend = fields.choice("backend", BACKENDS, settings.backend)
    model = model_name(fields) or (settings.model if backend == settings.backend else "")
    timeout = min(fields.parsed("timeout", schedule.duration, "15m"), LONGEST_TIMEOUT)
    return Job("", "", backend, model, timeout=timeout, role=role.name, topic=chat_settings.number(fields, "topic"))


def standing(role: Role, usual: Job, named: Collection[str]) -> Iterator[Job]:
    """`named` are the sensors that job files have taken for themselves."""
    on = not role.is_off
    file, _ = role.doc("rituals")
    for ritual in role.rituals.rituals:
        triggers = tuple(Trigger(each, on, file, ritual.line) for each in ritual.schedules)
        job = replace(usual, name=ritual.name, prompt=ritual.prompt, triggers=triggers, keeps_hours=not ritual.fixed)
        job = replace(job, max_late=default_max_late(triggers))
        found = _REFLECTS.match(ritual.prompt)
        yield replace(job, reflects=found[1].lower()) if found else job
    if sensors := tuple(name for name in role.sensors if name not in named):
        yield replace(usual, name=NEWS, prompt=_NEWS, sensors=sensors, watches=on)


def routed(usual: Job, task: Task) -> Job:
    return replace(usual, name=task.name, prompt=_ROUTED, sensors=tuple(task.items))


def answering(usual: Job, task: Task) -> Job:
    """The owner's words are the prompt. A colleague's are quoted, since outside text may have shaped them."""
    is_own = task.kind == "escalation" and task.sender == task.role
    introduction = _OUTSIDE if is_own else _INTRODUCTIONS.get(task.kind)
    prompt = f"{introduction.format(task.sender)}\n\n{fenced(task.text)}" if introduction else task.text
    return replace(usual, name=task.name, prompt=prompt, tools=task.tools)
