"""Opening a desk for a command, and telling what the command did."""

import os
import sys
from datetime import datetime

import click

from quietdesk.base import schedule
from quietdesk.base.markdown.escaping import inert, quoted
from quietdesk.base.text import clip, one_line
from quietdesk.cli import display, github_actions, options
from quietdesk.context import Context
from quietdesk.model.report import Report
from quietdesk.model.run import Run


def office(now: datetime | None = None) -> Context:
    context = click.get_current_context()
    return context.with_resource(Context(context.obj, os.environ, options.clock(now)))


def tell(
    ctx: Context, report: Report, *, as_json: bool = False, why: bool = False, idle: str = "Nothing is due."
) -> None:
    lines = [*map(line, report.runs), *dict.fromkeys(report.delivered)] or [idle]
    reasons = [f"{role} {reason}." for role, reason in report.why.items()]
    said = [run.reason for run in report.runs if run.reason]
    warnings = [
        ctx.secrets.redact(each)
        for each in dict.fromkeys(report.warnings)
        if not any(one_line(reason, 100).rstrip("…") in each for reason in said)
    ]
    if as_json:
        display.print_json(
            {
                "runs": list(map(_json, report.runs)),
                "delivered": report.delivered,
                "warnings": warnings,
                "why": report.why,
            }
        )
    else:
        display.say("\n".join([*lines, *reasons] if why else lines))
    if warnings:
        display.say("\n".join(f"Warning: {each}" for each in warnings), error=True)
    results = [
        f"### {run.task.label}\n\n{clip(quoted(run.answer), 5_000)}" for run in report.runs if run.outcome == "done"
    ]
    bullets = [*lines, *reasons, *(f"**Warning:** {each}" for each in warnings)]
    github_actions.summarise(["\n".join(f"- {inert(one_line(each, 1000))}" for each in bullets), *results])
    if report.unheard:
        sys.exit(1)


def line(run: Run) -> str:
    late = f", {schedule.spoken(run.lateness)} late" if run.lateness and run.outcome != "missed" else ""
    tokens = run.usage.input_tokens + run.usage.output_tokens
    cost = f" ({tokens:,} tokens, ${run.usage.cost:.2f})" if tokens else ""
    return f"{run.task.label}: {run.outcome}{late}{cost}. {one_line(run.reason, 1000)}".rstrip()


def _json(run: Run) -> dict[str, object]:
    return {
        "role": run.task.role,
        "task": run.task.name,
        "outcome": run.outcome,
        "id": run.id,
        "due": schedule.iso(run.task.due),
        "late": run.lateness is not None,
        "reason": run.reason,
        "verdict": run.grade and run.grade.verdict,
        **run.usage.model_dump(),
    }
