"""With no GitHub remote, a pull request is a branch with a description, kept inside `.git`."""

import fcntl
import json
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from datetime import datetime

from quietdesk.base import schedule
from quietdesk.base.errors import DeskError
from quietdesk.base.git import GitError, git, identity, succeeds
from quietdesk.base.git.checkout import Checkout
from quietdesk.services.forge import WAKEUPS_KEPT, HeadMoved, PullRequest


class LocalForge:
    def __init__(self, checkout: Checkout) -> None:
        self._checkout = checkout
        self._root = checkout.root
        self._folder = checkout.git_dir / "quietdesk"
        self._folder.mkdir(exist_ok=True)

    def name(self) -> str:
        """Stays with the desk when its folder moves, and is not carried along by a clone or a push."""
        with self._locked():
            if not self._read("name"):
                self._write("name", f"the local desk {secrets.token_hex(4)}")
            return self._read("name")

    def is_public(self) -> bool:
        return False

    def get(self, number: int) -> PullRequest:
        with self._pulls() as pulls:
            return self._current(pulls, number)

    def find(self, branch: str) -> PullRequest | None:
        with self._pulls() as pulls:
            numbers = [number for number, pull in pulls.items() if pull.branch == branch]
            return self._current(pulls, max(numbers)) if numbers else None

    def waiting(self) -> list[PullRequest]:
        with self._pulls() as pulls:
            return [pull for number in pulls if (pull := self._current(pulls, number)).state == "open"]

    def open(self, branch: str, title: str, body: str) -> PullRequest:
        with self._pulls() as pulls:
            same = (pull.number for pull in pulls.values() if pull.branch == branch and pull.state == "open")
            number = next(same, len(pulls) + 1)
            head = git(self._root, "rev-parse", f"refs/heads/{branch}")
            url = f"quietdesk show {number}"
            return pulls.setdefault(number, PullRequest(number, branch, title, body, url, "open", head))

    def edit(self, number: int, title: str, body: str) -> None:
        with self._pulls() as pulls:
            pulls[number] = replace(pulls[number], title=title, body=body)

    def merge(self, number: int, head: str) -> None:
        """Through the working tree: moving the branch alone would make the merged files look deleted."""
        main = self._checkout.default_branch()
        with self._pulls() as pulls:
            pull = self._current(pulls, number)
            if pull.state != "open":
                raise DeskError(f"Pull request {number} is already {pull.state}.")
            if pull.head != head:
                raise HeadMoved(number)
            if self._checkout.current_branch() != main or self._merging():
                raise DeskError(f"The desk is not on {main}, or is in a merge.", f"Finish up, and switch to {main}.")
            try:
                message = f"Accept {number}: {pull.title}"
                git(self._root, *identity(self._root), "merge", "--ff", "--no-edit", "-m", message, head)
            except GitError as error:
                if self._merging():
                    git(self._root, "merge", "--abort")
                fix = f"Commit what you have edited, or settle the conflict with `git merge {pull.branch}`."
                raise DeskError(f"Pull request {number} cannot be merged: {error.message}", fix) from None
            pulls[number] = replace(pull, state="merged")
            self._retire(pull)

    def close(self, number: int, comment: str = "") -> None:
        self.comment(number, comment)
        with self._pulls() as pulls:
            if (pull := self._current(pulls, number)).state == "open":
                pulls[number] = replace(pull, state="closed")
                self._retire(pull)

    def comment(self, number: int, text: str) -> None:
        with self._pulls() as pulls:
            if text not in pulls[number].body:
                pulls[number] = replace(pulls[number], body=f"{text}\n\n---\n\n{pulls[number].body}")

    def approved(self, number: int) -> bool:
        """Whoever can merge here has the desk's files in their hands."""
        return self.get(number).state == "merged"

    def report(self, standing: str, news: str) -> None:
        with self._locked():
            self._write("report.md", standing)

    def ask(self, mark: str, title: str, body: str) -> None:
        """There are no issues here: `tick` prints a question, `status` lists it and `answer` answers it."""

    def answer(self, issue: int) -> None:
        return None

    def remind(self, issue: int, text: str) -> None:
        """There is nothing to comment on."""

    def thank(self, issue: int) -> None:
        """There is nothing to close."""

    def wake(self) -> None:
        """Nothing here runs ticks."""

    def woke(self, now: datetime) -> None:
        with self._locked():
            self._write("wakeups", "\n".join([*self._read("wakeups").split()[1 - WAKEUPS_KEPT :], schedule.iso(now)]))

    def wakeups(self, *, succeeded: bool = False) -> list[datetime]:
        return sorted(map(datetime.fromisoformat, self._read("wakeups").split()))

    def _merging(self) -> bool:
        return succeeds(self._root, "rev-parse", "--verify", "MERGE_HEAD")

    def _retire(self, pull: PullRequest) -> None:
        # Git refuses while the owner has the branch checked out, and then it may as well stay.
        succeeds(self._root, "branch", "-D", pull.branch)

    def _current(self, pulls: dict[int, PullRequest], number: int) -> PullRequest:
        """The owner may also merge, squash or delete a branch with plain git."""
        if number not in pulls:
            raise DeskError(f"There is no pull request {number}.", "`quietdesk reviews` lists the open ones.")
        pull = pulls[number]
        if pull.state == "open":
            tip = self._checkout.tip(pull.branch)
            head = tip or pull.head
            pulls[number] = replace(
                pull, head=head, state="merged" if self._merged(head) else "open" if tip else "closed"
            )
        return pulls[number]

    def _merged(self, head: str) -> bool:
        main = f"refs/heads/{self._checkout.default_branch()}"
        if succeeds(self._root, "merge-base", "--is-ancestor", head, main):
            return True
        if not succeeds(self._root, "merge-base", head, main):
            return False
        changed = git(self._root, "diff", "--name-only", "--no-renames", "-z", f"{main}...{head}").split("\0")[:-1]
        # A squash is some commit that brought all of the changes, whatever became of them afterwards.
        commits = git(self._root, "rev-list", f"{head}..{main}", "--", *changed).split() if changed else []
        return any(succeeds(self._root, "diff", "--quiet", each, head, "--", *changed) for each in commits)

    @contextmanager
    def _pulls(self) -> Iterator[dict[int, PullRequest]]:
        with self._locked():
            before = {each["number"]: PullRequest(**each) for each in json.loads(self._read("pulls.json") or "[]")}
            pulls = dict(before)
            yield pulls
            if pulls != before:
                self._write("pulls.json", json.dumps([asdict(pull) for pull in pulls.values()], indent=1))

    @contextmanager
    def _locked(self) -> Iterator[None]:
        with (self._folder / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def _read(self, name: str) -> str:
        return (self._folder / name).read_text("utf-8") if (self._folder / name).exists() else ""

    def _write(self, name: str, text: str) -> None:
        (self._folder / "draft").write_text(text, "utf-8")
        (self._folder / "draft").replace(self._folder / name)
