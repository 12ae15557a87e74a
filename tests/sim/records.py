"""What can be seen from outside the desk: its repository, and the stand-ins' records. Each thing is read once."""

import json
import re
from collections import defaultdict
from datetime import datetime

from rig.desk import LEDGER
from rig.github import BOT

_EMPTY = {
    "queue": [],
    "claims": {},
    "errands": [],
    "effects": [],
    "reviews": [],
    "questions": [],
    "chat": {"letters": [], "orders": []},
}


class Records:
    def __init__(self, world):
        self.refs, self.state = {}, _EMPTY
        self.history = []
        """Each line of the ledger's dated files, as (commit, folder, content)."""
        self.runs = {}
        """By id: the run's record."""
        self.ever = []
        """Every such record, even if the ledger has since lost it."""
        self.written = []
        """Every commit as a patch, and every text that the desk sent or posted."""
        self.told = []
        """Of those, the ones that went to the owner as a message or a comment."""
        self.results = defaultdict(set)
        """By run: the commits that add its result."""
        self._world, self._git = world, world.repo.bare.git
        self._known, self._posts, self._sent = set(), set(), 0

    @property
    def tip(self):
        return self.refs.get(f"refs/heads/{LEDGER}")

    def read(self):
        old, before = self.tip, self.refs
        self.refs = dict(
            line.split() for line in self._git("for-each-ref", "--format=%(refname) %(objectname)").split("\n")
        )
        if fresh := set(self.refs.values()) - self._known:
            self._read_commits(fresh, set(before.values()))
        if self.tip != old:
            self.state = json.loads(self._git("show", f"{self.tip}:state.json")) if self.tip else _EMPTY
        self._read_posts()

    def rewound(self):
        """Call this once the ledger's branch has been moved back or deleted."""
        self.read()
        kept = set(self._git("rev-list", self.tip).split()) if self.tip else set()
        self.history = [each for each in self.history if each[0] in kept]
        self.runs = {line["id"]: line for line in self.lines("runs")}

    def action_times(self):
        """Return when each action that is set for later is due."""
        times = [batch["not_before"] for batch in self.state.get("deferred_batches", [])]
        return [datetime.fromisoformat(time) for time in times if time]

    def lines(self, folder):
        return [line for _, where, line in self.history if where == folder]

    def _read_commits(self, fresh, old):
        self._known |= fresh
        options = ["--reverse", "--topo-order", "-p", "-U0", "--text", "--no-renames", "--format=%x00%H %cn%n%B"]
        for commit in self._git("log", *options, *fresh, "--not", *old, "--").split("\0")[1:]:
            sha, committer = commit.partition("\n")[0].split(" ", 1)
            self.written.append(commit)
            if committer == "Quietdesk" and (found := re.search(r"Add the result.*\s+Quietdesk-Run: (\S+)", commit)):
                self.results[found[1]].add(sha)
            for folder, added in re.findall(r"(?m)^\+\+\+ b/(runs|actions)/\S+\n@@.*\n((?:\+.*\n?)+)", commit):
                for line in (json.loads(each[1:]) for each in added.splitlines()):
                    self.history.append((sha, folder, line))
                    if folder == "runs":
                        assert line["id"] not in self.runs, f"The run {line['id']} was recorded twice."
                        self.runs[line["id"]] = line
                        self.ever.append(line)

    def _read_posts(self):
        sent = self._world.telegram.sent
        said = [each.text.replace("\u2060", "") for each in sent[self._sent :]]
        self._sent = len(sent)
        for item in self._world.repo._items:
            if item.by == BOT and (post := (item.title, item.body)) not in self._posts:
                self._posts.add(post)
                self.written += post
            for comment in (each for each in item.comments if each.by == BOT and each.id not in self._posts):
                self._posts.add(comment.id)
                said.append(comment.body)
        self.told += said
        self.written += said
