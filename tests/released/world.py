"""The outside systems that the released desk watches. Their content is the same each time; only their ports differ."""

import json
import os
import shutil
from contextlib import ExitStack
from datetime import UTC, datetime

from rig import todo
from rig.dovecot import Dovecot
from rig.github.bare import Bare
from rig.listener import Site, http
from rig.tracker import Tracker

WEBSITE = "https://github.example"
LAST_WEEK = datetime(2027, 1, 1, 9, tzinfo=UTC)
APP = "owner/app"

TOOLS = f"""\
- mail
- calendar
- github
  - Token: `APP_TOKEN` for `{APP}`
- mcp.tracker
- todo: my list
  - Secrets: `TODO_TOKEN`
  - Reads: `list`
  - Writes: `add`, `done`
"""

SENSORS = [
    {"name": "issues", "github": "issues", "repo": APP},
    {"name": "pulls", "github": "pulls", "repo": APP},
    {"name": "commits", "github": "commits", "repo": APP, "days": 365},
    {"name": "backlog", "mcp": "tracker", "tool": "list_issues"},
    {"name": "backlog-size", "mcp": "tracker", "tool": "list_issues", "summarise": "count"},
    {"name": "tasks", "command": "todo list"},
    {"name": "inbox", "mail": {}},
    {"name": "events", "calendar": 60},
    {"name": "incidents", "json": "${SITE_URL}/incidents.json?all=1", "ignore": ["note"]},
    {"name": "statuses", "json": "${SITE_URL}/incidents.json", "items": "incidents", "watch": ["status"]},
    {"name": "prices", "page": "${SITE_URL}/prices"},
    {"name": "releases", "feed": "${SITE_URL}/releases.xml"},
    {"name": "dropped", "files": "dropped/*.md"},
]
DROPPED_FILES = {"dropped/lease.md": "The lease ends in June.\n"}

_INCIDENTS = [
    {"id": 7, "status": "open", "note": "Looking", "updated_at": "09:00", "tags": ["b", "a"]},
    {"id": "long-" * 50, "status": "closed", "log": "https://logs.example/7?sig=abc&page=2"},
    {"status": "A record with no id, from Zürich"},
]
_PRICES = """\
<html><head><title>Prices</title><script>track()</script></head><body><h1>Prices</h1><p>Updated 3 minutes ago</p>
<ul><li>Caf&eacute;: <b>3 €</b></li><li><a href="https://shop.example/tea">Tea</a>: 2 €</li></ul>
<table><tr><th>Day</th><th>Hours</th></tr><tr><td>Monday</td><td>9 to 5</td></tr></table></body></html>"""
_RELEASES = """\
<rss version="2.0"><channel><title>Releases</title>
<item><guid>v2</guid><title>Version 2</title><link>https://app.example/2</link>
<description>&lt;p&gt;Now &lt;b&gt;faster&lt;/b&gt;.&lt;/p&gt;</description></item>
<item><title>Version 1</title><link>https://app.example/1</link><description>The first.</description></item>
</channel></rss>"""
_CALENDAR = """\
BEGIN:VCALENDAR
BEGIN:VEVENT
UID:dentist
SUMMARY:Dentist
LOCATION:Königstraße 4
ATTENDEE;CN=Ana:mailto:ana@example.org
DTSTART:20270210T100000Z
DTEND:20270210T110000Z
END:VEVENT
BEGIN:VEVENT
UID:holiday
SUMMARY:Holiday
DTSTART;VALUE=DATE:20270215
END:VEVENT
END:VCALENDAR
"""
_LATIN_1_MAIL = (
    b"From: =?iso-8859-1?q?J=FCrgen?= <juergen@example.org>\r\nTo: owner@example.org\r\n"
    b"Subject: =?iso-8859-1?q?Gr=FC=DFe?=\r\nMessage-ID: <latin@example.org>\r\n"
    b"Content-Type: text/plain; charset=iso-8859-1\r\nContent-Transfer-Encoding: 8bit\r\n\r\nSch\xf6ne Gr\xfc\xdfe\r\n"
)


class _Mailbox(Dovecot):
    """A message's id holds its folder's UIDVALIDITY, which Dovecot would otherwise take from the clock."""

    def _configure(self):
        config = super()._configure()
        mail = self._home / "mail"
        for folder in ("", "cur", "new", "tmp"):
            (mail / "owner" / folder).mkdir()
        (mail / "owner/dovecot-uidlist").write_text("3 V1000 N1\n")
        for path in mail.rglob("*"):
            shutil.chown(path, mail.owner(), mail.group())
        return config


class World(ExitStack):
    def __init__(self, folder, hub):
        super().__init__()
        self.mail = self.enter_context(_Mailbox())
        self.site = self.enter_context(Site())
        self.tracker = self.enter_context(Tracker())
        self.todo = todo.install(folder / "todo")
        self.app = hub.create(APP)
        self._fill_mailbox()
        self._fill_site()
        self._fill_app()
        (self.todo.folder / "tasks.json").write_text(json.dumps([{"id": 1, "title": "Renew passport", "done": False}]))
        self.env = self.mail.env | {
            "APP_TOKEN": hub.owner_token,
            "CALENDAR_URLS": f"{self.site.url}/calendar.ics",
            "GITHUB_API_URL": hub.url,
            "PATH": f"{self.todo.bin}:{os.environ['PATH']}",
            "SITE_URL": self.site.url,
            "TODO_TOKEN": self.todo.token,
        }

    def _fill_mailbox(self):
        self.mail.add("Ana <ana@example.org>", "Lunch on Friday?", "Shall we say noon?\n\nAna")
        self.mail.add(
            "Büro <office@example.org>",
            "Invoice 42",
            "See the HTML.",
            html='<p>Please pay <b>40 €</b> at <a href="https://pay.example/42">our site</a>.</p>',
            attachments={"invoice.pdf": b"%PDF" * 400},
        )
        self.mail.add_raw(_LATIN_1_MAIL)

    def _fill_site(self):
        self.site.pages |= {
            "/incidents.json": http(json.dumps({"incidents": _INCIDENTS}), "application/json"),
            "/prices": http(_PRICES, "text/html; charset=utf-8"),
            "/releases.xml": http(_RELEASES, "application/rss+xml"),
            "/calendar.ics": http(_CALENDAR, "text/calendar"),
        }

    def _fill_app(self):
        self.app.website_url = WEBSITE
        self.app.clock = lambda: LAST_WEEK
        start = _commit(self.app.bare, "main", "Start")
        _commit(self.app.bare, "fix", "Fix the crash", "-p", start)
        self.app.open_issue("Crash on start", "It says *no*.", by="ana").labels.append("bug")
        self.app.comment(1, "Me too", by="ben")
        self.app.open_pull("fix", "Fix the crash", "Closes #1", by="ben")


def _commit(bare: Bare, branch, message, *parents):
    """An empty commit whose id is the same each time."""
    when = LAST_WEEK.isoformat()
    env = {"GIT_AUTHOR_DATE": when, "GIT_COMMITTER_DATE": when}
    commit = bare.git("commit-tree", bare.git("mktree"), *parents, "-m", message, env=env)
    bare.git("update-ref", f"refs/heads/{branch}", commit)
    return commit
