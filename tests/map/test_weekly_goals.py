"""What the weekly review is told of the goals."""

from rig.desk import at, job


def test_the_weekly_review_is_not_told_that_a_goal_had_no_work(desk):
    plan = "## Priorities\n\n1. Hire a designer\n2. Renew Acme\n   - Send the contract"
    desk.commit({"assistant/plan.md": plan, "jobs/review.md": job("Review the week.", None, reflect="week")})
    desk.cli("note", "How did today go?", "--now", at("09:00").isoformat())
    desk.play("09:00", answer="Two UX candidates were interviewed.\nRenew Acme: the paperwork went out.")

    parts = desk.json("prompt", "review", "--now", at("16:00").isoformat())["parts"]
    (told,) = (part["text"] for part in parts if part["name"] == "reflection")
    assert [line for line in told.splitlines() if line.startswith("- ")] == [
        "- Hire a designer (owned by the owner).",
        "- Renew Acme (owned by the owner). Open tasks: Send the contract. Possibly related: 1 run (1 of note).",
    ]
    assert "had none" not in told
