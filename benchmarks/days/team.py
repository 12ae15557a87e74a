"""A team's Tuesday: five shipped coworkers in `review`, at work on another repository."""

import json

from days import backlog
from days.model import call, nothing_to_do, shell

TITLE = "The team's Tuesday"
DATE = "2027-01-05"
TARGETS = {"messages": 16, "taps and commands": 8, "never tried": 0}
LEFT_OUT = [
    '"Assign it, and close the duplicate." is answered with a comment (no tool assigns or closes)',
    "a pull request's failing check (no tool reads checks)",
    "a teammate asks the coder for a change (no tool reads reviews, and the coder cannot revise)",
    "a teammate asks triage a question (only the owner is heard)",
]
COWORKERS = ("triage", "reviewer", "manager", "watcher", "coder")
NEWS = "Your sensors have news"


def play(day):
    repo = set_up(day)
    triage_and_fix(day, repo)
    answer_triage(day, repo)
    reviews(day, repo)
    watcher(day)
    weekly_report(day)
    day.end()
    day.check(day.owner.has_seen("Harbour Freight"), "The manager's report never reached the owner.")


def set_up(day):
    repo = backlog.create(day.hub)
    day.adopt(repo)
    day.desk.env |= dict.fromkeys(("WORK_TOKEN", "CODE_TOKEN"), day.hub.owner_token)
    files = {}
    for name in COWORKERS:
        day.command("hire", name)
        files |= day.edited(f"coworkers/{name}/AUTHORITY.md", "Mode: dry-run", "Mode: review")
    for name in ("triage", "reviewer", "manager"):
        token = f"the product.\n  - Token: `WORK_TOKEN` for `{backlog.NAME}`"
        files |= day.edited(f"coworkers/{name}/TOOLS.md", "this desk's own repository.", token)
    for name, kind in (("triage", "issues"), ("reviewer", "pulls")):
        files[f"coworkers/{name}/SENSORS.json"] = json.dumps([{"name": kind, "github": kind, "repo": backlog.NAME}])
    files |= day.edited("coworkers/manager/RITUALS.md", "Friday 16:00", "Tuesday 16:00")
    coding = day.file("coworkers/coder/TOOLS.md").replace("YOUR_NAME/YOUR_REPOSITORY", backlog.NAME)
    files["coworkers/coder/TOOLS.md"] = coding.replace("make test", "python3 check.py")
    day.desk.commit(files)
    day.model.allow(NEWS)(nothing_to_do)
    day.tick("08:30")
    return repo


def triage_and_fix(day, repo):
    """Triage labels, asks for steps, flags the hole and hands a bug to the coder, who proposes a pull request."""
    labels = {1: "bug", 4: "duplicate", 5: "enhancement", 6: "documentation", 7: "question", 8: "bug", 9: "enhancement"}

    @day.model.expect("You are triage", NEWS)
    def sort_the_issues(task):
        for number, label in labels.items():
            yield call("github_get_issue", number=number)
            yield call("github_label", number=number, label=label)
        yield call("github_get_issue", number=3)
        steps = "Sorry about that. What did you do just before it crashed, and what did it print? (I am an AI.)"
        yield call("github_comment", number=3, body=steps)
        yield call(
            "ask", question="#2 lets any customer read another's invoices. Who should take it? I would pick Ana."
        )
        yield call("handoff", to="coder", task="acme/api #1: exporting two invoices gives one row. It should give two.")
        return (
            "**#2 is a security hole:** any customer can read another's invoices. I have left it without a comment.\n\n"
            "- #1 is a bug with steps, and the coder has it. #4 is its duplicate.\n"
            "- #3 needs steps to reproduce.\n"
            "- #5 to #9 need only labels, and #10 to #12 nothing."
        )

    @day.model.expect("You are coder", "The handoff below")
    def fix_the_export(task):
        yield shell(r"cd /code && sed -i 's/\[:-1\]//' export.py && python3 check.py")
        body = "The export left out the last invoice. I removed the slice, and check.py now passes. For #1."
        yield call("code_open_pull_request", title="Keep the last invoice in CSV exports", body=body)
        return "The export sliced off its last invoice. I propose a one-line fix, with which check.py passes."

    day.model.allow("You are triage", "The reply below")(nothing_to_do)
    backlog.open_issues(repo)
    day.tick("09:00")
    day.tick()
    day.approve("09:15", "just before it crashed")
    day.check(all(repo.item(number).labels == [label] for number, label in labels.items()), "A label was lost.")
    day.approve("09:20", "Keep the last invoice")
    day.check(len(repo.pulls) == 1, "The coder's pull request was not opened.")
    day.check(day.owner.has_seen(f"{backlog.NAME}/pull/13"), "The owner got no link to the coder's pull request.")


def answer_triage(day, repo):
    @day.model.expect("You are triage", "close the duplicate")
    def follow_the_answer(task):
        yield call("github_get_issue", number=4)
        yield call("github_comment", number=4, body="This is the same fault as #1, where a fix is on its way.")
        return "I can neither assign nor close, so #2 and #4 need you for that. I propose to point #4 to #1."

    day.ask("09:40", "Assign it to Ana, and close the duplicate.", replying_to="Who should take it?")
    day.approve("09:50", "the same fault as")
    day.check(len(repo.item(4).comments) == 1, "The duplicate did not get one comment.")


def reviews(day, repo):
    """The reviewer comments on two pull requests. The author of one writes before the owner approves."""
    retries, search, _ = backlog.open_pulls(repo)
    comments = {
        retries.number: "webhooks.py:2 retries for ever, with no pause. One dead endpoint would block the worker.",
        search.number: "search.py:2 puts `name` into the SQL, so a quote in it runs as SQL. Pass it as a parameter.",
    }

    @day.model.expect("You are reviewer", "Retry webhooks")
    def review(task):
        for number, body in comments.items():
            yield call("github_get_pull", number=number)
            yield call("github_get_issue", number=number)
            yield call("github_get_diff", number=number)
            yield call("github_comment", number=number, body=body)
        return f"- #{search.number}: SQL injection in the search.\n- #{retries.number}: a retry loop with no end."

    day.tick("11:30")
    repo.comment(retries.number, "Looking at it after lunch.", by="ben")
    day.tick("11:45")
    day.approve("12:00", "retries for ever")
    for number, body in comments.items():
        posted = [comment for comment in repo.item(number).comments if body[:30] in comment.body]
        day.check(len(posted) == 1, f"The review of #{number} was posted {len(posted)} times.")


def watcher(day):
    @day.model.expect("You are watcher", "paylane")
    def report_the_deadline(task):
        yield shell("cat clippings/paylane.md")
        return "Paylane switches off version 1 of its API on 1 March, and billing uses it. Plan the move this month."

    day.desk.commit({"clippings/paylane.md": "# Paylane's changelog\n\nVersion 1 of the API ends on 1 March.\n"})
    day.tick("14:00")


def weekly_report(day):
    @day.model.expect("You are manager", "report on the week")
    def report(task):
        yield call("github_list_issues")
        yield call("github_list_pulls")
        return (
            "The hole in #2 has no owner yet, and Harbour Freight's launch depends on it.\n\n"
            "- **Finished:** nothing is merged yet.\n"
            "- **Moving:** the export fix (#13) waits for a review.\n"
            "- **Stuck:** #14 and #15 each have a defect to mend."
        )

    day.tick("16:00")
