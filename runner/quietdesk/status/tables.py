"""The status as titled tables of words, for a terminal and for the page alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from quietdesk.base import schedule
from quietdesk.base.text import one_line


@dataclass(frozen=True)
class StatusTable:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]


def dollars(amount: float) -> str:
    return "<$0.01" if 0 < amount < 0.005 else f"${amount:,.2f}"


def of_status(found: dict[str, Any]) -> list[StatusTable]:
    def when(time: str | None) -> str:
        return schedule.local(datetime.fromisoformat(time), schedule.zone(found["timezone"])) if time else ""

    def last(row: dict[str, Any]) -> str:
        return f"{when(row['last'])}, {row['outcome']}" if row["last"] else ""

    def used(row: dict[str, Any]) -> str:
        amounts = (
            dollars(each) if row["measure"] == "dollars" else f"{each:.0f}" for each in (row["used"], row["limit"])
        )
        return " of ".join(amounts)

    needs = [one_line(each, 1000) for each in found["troubles"]]
    needs += [
        f"Question {each['number']} from {each['role']}: {one_line(each['text'], 1000)}" for each in found["questions"]
    ]
    if found["paused"]:
        needs.append("The desk is paused. Send /resume in chat.")
    team = [
        (each["name"], each["mode"], last(each), when(each["next"]) or ("on news" if each["watching"] else ""))
        for each in found["team"]
    ]
    jobs = [(each["name"], last(each), when(each["next"]) or each["state"]) for each in found["jobs"]]
    sheets = [
        StatusTable("Needs you", (), [[each] for each in needs]),
        StatusTable(
            "Waiting pull requests", (), [(str(each["id"]), each["title"]) for each in found.get("reviews", ())]
        ),
        StatusTable("Roles", ("Role", "Mode", "Last run", "Next"), team),
        StatusTable("Jobs", ("Job", "Last run", "Next"), jobs),
        StatusTable("Under way", (), [(name, ", ".join(found[name])) for name in ("running", "queued") if found[name]]),
        StatusTable(
            "Reminders", (), [(str(each["number"]), when(each["due"]), each["text"]) for each in found["reminders"]]
        ),
        StatusTable(
            "Budgets",
            ("Limit", "Of", "Used"),
            [(one_line(each["text"], 60), each["file"].split("/")[-2], used(each)) for each in found["budgets"]],
        ),
    ]
    return [each for each in sheets if each.rows]
