"""A founder's Monday, on a stock desk in `review` with Telegram, mail, a calendar and a to-do list."""

import re
import subprocess

from days import inbox
from days.model import call, data, nothing_to_do, write
from rig import todo
from rig.desk import TODO_TOOL, job
from rig.dovecot import Dovecot
from rig.listener import Site, http

TITLE = "The founder's Monday"
DATE = "2027-01-04"
TARGETS = {"messages": 16, "taps and commands": 5, "never tried": 0}
LEFT_OUT = [
    "the reply to the introduction reaching the prospect in Cc (a draft goes only to the sender)",
    '"What does the contract say about liability?" (no tool reads a PDF)',
    '"Send it." (no tool sends mail, so the owner approves the draft)',
    '"Move my 3pm to tomorrow." (no tool writes to a calendar)',
    '"Make that five." (no tool moves a reminder)',
]
OWNER_WROTE = "The owner has written"


def play(day):
    mailbox, tasks = set_up(day)
    morning_brief(day)
    triage(day, mailbox, tasks)
    corrected_draft(day, mailbox)
    reminder(day)
    research(day)
    day.tick("16:00")
    day.check(day.owner.has_seen("Reminder: Call the bank"), "The reminder never came.")
    day.end()
    kept = day.desk.files(under="assistant/")
    day.check("assistant/context/e-invoicing.md" in kept, "The research was not saved.")
    day.check(any("before ten" in text for path, text in kept.items() if "/memory/" in path), "The fact was not kept.")


def set_up(day):
    mailbox, site, tasks = day.enter(Dovecot()), day.enter(Site()), todo.install(day.folder / "todo")
    inbox.fill(mailbox, day.now)
    site.pages["/sam.ics"] = http(inbox.calendar_feed(day.now), "text/calendar")
    for title in inbox.TASKS:
        subprocess.run([tasks.bin / "todo", "add", title], env={"TODO_TOKEN": tasks.token}, capture_output=True)
    day.desk.env |= mailbox.env | {"CALENDAR_URLS": f"{site.url}/sam.ics", "TODO_TOKEN": tasks.token}
    day.desk.env["PATH"] += f":{tasks.bin}"
    day.desk.commit(
        day.edited("assistant/TOOLS.md", "- web:", f"- mail: my inbox.\n- calendar: my week.\n{TODO_TOOL}- web:")
        | day.edited("jobs/daily-focus.md", "enabled: false", "enabled: true")
        | day.edited("jobs/inbox-triage.md", "enabled: false", "enabled: true")
    )
    day.tick("07:30")
    return mailbox, tasks


def morning_brief(day):
    @day.model.expect("the job daily-focus")
    def brief(task):
        yield call("calendar_events", start=DATE, end=DATE)
        yield call("todo_list", args=[])
        return (
            "Today: leave the 11:00 Harbour Freight call with a signing date.\n\n"
            "**Why today:** it is the one deal that can close this month.\n\n"
            "**Start with:** ten minutes on the three terms that you will not move on.\n\n"
            "**Let go:** the team dinner can be booked tomorrow."
        )

    day.tick("08:00")


def triage(day, mailbox, tasks):
    """Three drafts and four task changes are proposed. The owner answers one of those mails by hand, then approves."""
    drafts = {
        "Re: Export is missing": "Hi Omar,\n\nThe app is right: there are 42. I will send a full export.\n\nSam",
        "December numbers": "Hi Priya,\n\nGlad to. Would [time] on Thursday suit you?\n\nSam",
        "Intro: Sam and Lena": "Thanks, Jon.\n\nLena, good to meet you. Have you 20 minutes on [day]?\n\nSam",
    }

    @day.model.expect("the job inbox-triage")
    def sort_the_inbox(task):
        messages = data((yield call("mail_search")))["messages"]
        for subject, body in drafts.items():
            (message,) = [message for message in messages if message["subject"].startswith(subject)]
            yield call("mail_read", id=message["id"])
            yield call("mail_draft_reply", id=message["id"], body=body)
        yield call("todo_list", args=[])
        yield call("todo_add", args=["Send Paylane evidence for Birch & Co's $1,180 dispute by Wed 6 Jan"])
        yield call("todo_add", args=["Tell Ines by Friday about the founders' dinner"])
        yield call("todo_done", args=["1"])
        yield call("todo_done", args=["2"])
        return (
            "Four threads need you, and Paylane's $1,180 dispute cannot wait past Wednesday.\n\n"
            "**Answer today**\n\n"
            "- Omar is missing an invoice, and closes his books on Thursday.\n"
            "- Priya wants to talk about hiring on Thursday.\n"
            "- Jon introduces Lena, of Northwind.\n"
            "- Marta wants the liability cap confirmed by tonight. That one is your call.\n\n"
            "**The rest:** 2 newsletters, 2 receipts, 1 cold pitch."
        )

    day.model.expect("The outcome below")(nothing_to_do)  # The held draft wakes it, and needs nothing more.
    day.tick("12:30")
    mailbox.flag("December numbers", "\\Answered")
    day.approve("12:45", "Hi Omar")
    day.check(not day.owner.has_seen("Nothing here needs"), "A run with nothing to say sent a message.")
    day.check(len(mailbox.snapshot()["Drafts"]) == 2, "Drafts should hold the replies to Omar and Jon, and no other.")
    day.check([task["done"] for task in tasks.tasks()] == [True, True, False, False, False], "A task change was lost.")


def corrected_draft(day, mailbox):
    """The owner corrects a draft in a plain message, and not as a reply to it."""
    letter = "Hi Marta,\n\nI can confirm a liability cap of {} the annual fees.\n\nSam"

    def draft(cap):
        (message,) = data((yield call("mail_search", subject="Contract")))["messages"]
        yield call("mail_read", id=message["id"])
        yield call("mail_draft_reply", id=message["id"], body=letter.format(cap))

    @day.model.expect(OWNER_WROTE, "Draft a reply")
    def first_draft(task):
        yield from draft("two times")
        return "Here is a reply to Marta."

    day.ask("13:30", "Draft a reply to Marta that confirms the cap.")

    @day.model.expect(OWNER_WROTE, "that's wrong")
    def second_draft(task):
        number = re.search(r"(?s)# Open Decisions.*?## Pull request (\d+)", task)[1]
        yield call("withdraw", number=int(number))
        yield from draft("one times")
        return "I have corrected the cap."

    day.ask("13:35", "No, that's wrong, the cap is one times the fees.")
    day.owner.make_sure_it_is_gone("two times the annual")
    day.approve("13:40", "one times the annual")
    to_marta = [draft.body for draft in mailbox.snapshot()["Drafts"] if "Marta" in draft.body]
    day.check(to_marta == [letter.format("one times")], f"The drafts to Marta are {to_marta}.")


def reminder(day):
    @day.model.expect(OWNER_WROTE, "call the bank")
    def set_reminder(task):
        yield call("remind", text="Call the bank.", at=f"{DATE}T16:00")
        return "I will."

    day.ask("14:00", "Remind me at four to call the bank.")


def research(day):
    @day.model.expect(OWNER_WROTE, "save it where")
    def save_research(task):
        notes = "# E-invoicing rules\n\n- Northwind's market requires structured invoices from 2028.\n"
        yield write("assistant/context/e-invoicing.md", notes + "- A PDF alone will no longer count.\n")
        return "From 2028 a PDF alone will not count as an invoice in Northwind's market. I propose to keep my notes."

    day.ask("14:20", "Research the e-invoicing rules and save it where I can find it.")
    day.approve("14:25", "context/e-invoicing.md")

    @day.model.expect(OWNER_WROTE, "weekly job")
    def make_job(task):
        yield write("jobs/e-invoicing.md", job("Tell me what changed in the e-invoicing rules.", "monday 09:00"))
        return "I propose Mondays at nine."

    day.ask("14:30", "Make that a weekly job.")
    day.approve("14:35", "jobs/e-invoicing.md")
    day.check("jobs/e-invoicing.md" in day.desk.files(under="jobs/"), "The weekly job was not made.")

    @day.model.expect(OWNER_WROTE, "never meet before ten")
    def remember(task):
        yield call("remember", fact="Sam never meets before ten.", quote="I never meet before ten", about="always")
        return "Noted."

    day.ask("14:45", "Remember that I never meet before ten.")
