"""A desk on GitHub with no other chat, whose assistant has every built-in tool that needs no sandbox."""

from pathlib import Path

from rig.desk import ANTHROPIC_KEY, at, authority, job
from rig.slack import Slack
from snapshots.story import Story

WORKFLOW = ".github/workflows/assistant.yml"
TOOLS = "- mail: my inbox.\n- calendar: my week.\n- github: this repository.\n- slack: #team.\n- web: public pages.\n"


def test_a_morning_on_github(desk, hub, agent, snapshots):
    desk.commit(
        {
            WORKFLOW: (Path(__file__).parents[2] / WORKFLOW).read_text(),
            "assistant/settings.toml": 'isolation = "host"\n',
            "assistant/TOOLS.md": TOOLS,
            "jobs/brief.md": job("Look over the issues."),
            **authority("review"),
        }
    )
    desk.move_to(hub)
    story, repo = Story("on-github", desk, snapshots), desk.repo

    def tick(time):
        repo.clock = lambda: at(time)
        story.set_clock(time)
        story.command("tick")

    with Slack() as slack:
        # Mail and the calendar are listed and never called. Their addresses are the stand-in's, in case they are.
        desk.env |= slack.env | {"CALENDAR_URLS": f"{hub.url}/week.ics", "MAIL_HOST": hub.url.removeprefix("http://")}
        desk.env |= {"MAIL_USER": "robin@example.org", "MAIL_PASSWORD": "made-up-mail-password"}
        tick("07:30")
        repo.open_issue("The printer is jammed", "Again.", by="stranger")
        agent.expect(
            "slot",
            when="Look over the issues.",
            answer="The printer is jammed. I propose a reply.",
            calls=[
                ("github_get_issue", {"number": 1}),
                ("github_comment", {"number": 1, "body": "A technician comes on Tuesday."}),
                ("slack_post", {"channel": "#team", "body": "Use the printer upstairs."}),
                ("ask", {"question": "Shall we buy a new printer?"}),
            ],
        )
        tick("08:05")
        for pull in repo.pulls:
            story.add("pull-requests", f"08:05 #{pull.number} {pull.title}", pull.body)
            story.branch(pull.branch)

        repo.merge(next(pull.number for pull in repo.pulls if "decision" in pull.branch))
        repo.open_issue("What is on today?", "Keep it short.")
        agent.expect("chat", when="What is on today?", answer="Only the printer.")
        agent.expect("outcome", when="channel_not_found", answer="Slack has no such channel, so I have not posted.")
        desk.commit({"jobs/broken.md": job(schedule="often")})
        tick("08:35")
        for item in (*repo.issues, *repo.pulls):
            comments = [f"---- comment by {comment.by}\n{comment.body}" for comment in item.comments]
            heading = f"08:35 #{item.number} {item.title} ({item.state}, by {item.by})"
            story.add("issues-and-comments", heading, "\n".join([item.body, *comments]))
        story.status_page()

        desk.env["GITHUB_TOKEN"] = hub.owner_token
        repo.secrets["ANTHROPIC_API_KEY"] = ANTHROPIC_KEY
        repo.variables["QUIETDESK_SCHEDULE"] = "on"
        repo.scheduled_runs = [at("07:30"), at("08:05"), at("08:35")]
        story.command("status")
        story.both_ways("costs")
        story.command("tools")
        story.command("secrets")
        desk.commit({"assistant/TOOLS.md": "- github: this repository.\n- slack: #team.\n"})
        story.command("doctor", code=1)
    story.what_models_saw(agent.runs())
    story.stored_keys()
    snapshots.check()
