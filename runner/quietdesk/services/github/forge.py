"""The forge of a desk that lives on GitHub."""

import re
from datetime import UTC, datetime
from itertools import islice

from github import UnknownObjectException
from github.GithubObject import NotSet
from github.PullRequest import PullRequest as ApiPull
from github.Repository import Repository

from quietdesk.base.errors import DeskError
from quietdesk.base.git import BRANCH_PREFIX
from quietdesk.services.forge import HeadMoved, PullRequest, PullRequestsForbidden, marked_to_fit
from quietdesk.services.github.conventions import PAGE_SIZE, is_marked
from quietdesk.services.github.pygithub_client import GitHubClient, GitHubError, may_write
from quietdesk.services.github.settings_pages import PULL_REQUEST_SWITCH
from quietdesk.services.github.trouble_issue import TroubleIssue

WORKFLOW = "assistant.yml"
_TITLE_LIMIT = 256


class GitHubForge:
    def __init__(self, api_url: str, repository: str, token: str) -> None:
        if not re.fullmatch(r"[\w.-]+/[\w.-]+", repository):
            raise DeskError("GITHUB_REPOSITORY does not name a repository.", "Write it as owner/name.")
        self._name = repository
        self._client = GitHubClient(api_url, token)
        self._known: Repository | None = None

    def is_public(self) -> bool:
        self._known = None  # A process that runs for days must notice a change.
        return not self._repo.private

    def get(self, number: int) -> PullRequest:
        with self._client.trying(f"read pull request #{number}", "pull-requests: read"):
            return _convert(self._repo.get_pull(number).complete())

    def find(self, branch: str) -> PullRequest | None:
        with self._client.trying(f"look for a pull request from {branch}", "pull-requests: read"):
            head = f"{self._repo.owner.login}:{branch}"
            pulls = self._repo.get_pulls(state="all", sort="created", direction="desc", head=head)
            return next((_convert(p) for p in pulls if _is_own(p) and p.head.ref == branch), None)

    def waiting(self) -> list[PullRequest]:
        with self._client.trying("list pull requests", "pull-requests: read"):
            pulls = self._repo.get_pulls(state="open", sort="created", direction="asc")
            return [_convert(p) for p in pulls if _is_own(p) and p.head.ref.startswith(BRANCH_PREFIX)]

    def open(self, branch: str, title: str, body: str) -> PullRequest:
        repo = self._repo
        try:
            with self._client.trying(f"open a pull request from {branch}", "pull-requests: write"):
                pull = repo.create_pull(repo.default_branch, branch, title=title[:_TITLE_LIMIT], body=body)
                return _convert(pull)
        except GitHubError as error:
            if error.status == 403 and "not permitted to create or approve pull requests" in error.said:
                raise PullRequestsForbidden(
                    "This repository does not let workflows open pull requests.",
                    f'Tick "{PULL_REQUEST_SWITCH}" under Workflow '
                    f"permissions at {repo.html_url}/settings/actions (if it is greyed out, the "
                    "organization has to allow it first).",
                ) from None
            if error.may_have_worked or error.status == 422:
                found = self.find(branch)
                # A branch that has been merged is refused as empty.
                merged = "No commits between" in error.said
                if found and found.state == ("merged" if merged else "open"):
                    return found
            raise

    def edit(self, number: int, title: str, body: str) -> None:
        with self._client.trying(f"edit pull request #{number}", "pull-requests: write"):
            self._repo.get_pull(number).edit(title=title[:_TITLE_LIMIT], body=body)

    def merge(self, number: int, head: str) -> None:
        try:
            self._merge(number, head)
        except GitHubError as error:
            if error.status == 409 and "Head branch was modified" in error.said:
                raise HeadMoved(number) from None
            if not (error.may_have_worked or error.status == 405):
                raise
            pull = self.get(number)
            if (pull.state, pull.head) != ("merged", head):
                raise

    def close(self, number: int, comment: str = "") -> None:
        with self._client.trying(f"close pull request #{number}", "pull-requests: write"):
            pull = self._repo.get_pull(number)
            if pull.state != "open":
                return
            # The comment goes first, so that a crash in between leaves something to try again.
            _comment_once(pull, comment)
            pull.edit(state="closed")

    def comment(self, number: int, text: str) -> None:
        with self._client.trying(f"comment on pull request #{number}", "pull-requests: write"):
            _comment_once(self._repo.get_pull(number), text)

    def approved(self, number: int) -> bool:
        with self._client.trying(f"see who merged pull request #{number}", "pull-requests: read"):
            merger = self._repo.get_pull(number).merged_by
            return merger is not None and not merger.login.endswith("[bot]") and may_write(self._repo, merger.login)

    def report(self, standing: str, news: str) -> None:
        with self._client.trying("update the issue that reports problems", "issues: write"):
            TroubleIssue(self._repo).update(standing.strip(), news.strip())

    def ask(self, mark: str, title: str, body: str) -> int:
        with self._client.trying("open an issue for a question", "issues: write"):
            text = marked_to_fit(f"question {mark}", body)
            latest = islice(self._repo.get_issues(state="all", sort="created", direction="desc"), PAGE_SIZE)
            same = (each for each in latest if (each.body or "").startswith(text.partition("\n")[0]))
            return (next(same, None) or self._repo.create_issue(title[:_TITLE_LIMIT], text)).number

    def answer(self, issue: int) -> str | None:
        with self._client.trying(f"read issue #{issue}", "issues: read"):
            found = self._repo.get_issue(issue)
            for comment in found.get_comments() if found.comments else ():
                by = comment.user.login
                if not is_marked(comment.body) and not by.endswith("[bot]") and may_write(self._repo, by):
                    return comment.body
            return "" if found.state == "closed" else None

    def remind(self, issue: int, text: str) -> None:
        with self._client.trying(f"comment on issue #{issue}", "issues: write"):
            found, body = self._repo.get_issue(issue), marked_to_fit("note", text)
            if not (found.comments and any(each.body == body for each in found.get_comments())):
                found.create_comment(body)

    def thank(self, issue: int) -> None:
        with self._client.trying(f"close issue #{issue}", "issues: write"):
            self._repo.get_issue(issue).edit(state="closed")

    def wake(self) -> None:
        url = f"{self._repo.url}/dispatches"
        with self._client.trying("start another run of the workflow", "contents: write"):
            # PyGithub's own method for this drops the reason for a refusal.
            self._client.api.requester.requestJsonAndCheck("POST", url, input={"event_type": "follow-up"})

    def woke(self, now: datetime) -> None:
        """GitHub records each workflow run by itself."""

    def wakeups(self, *, succeeded: bool = False) -> list[datetime]:
        with self._client.trying("list the workflow's runs", "actions: read"):
            workflow, status = self._repo.get_workflow(WORKFLOW), "success" if succeeded else NotSet
            runs = workflow.get_runs(event="schedule", status=status, exclude_pull_requests=True)
            try:
                latest = list(islice(runs, PAGE_SIZE))
            except UnknownObjectException:  # The workflow has never been pushed.
                return []
            # A paused desk's runs are skipped. `run_started_at` is no use, as a re-run resets it.
            return sorted(run.created_at.astimezone(UTC) for run in latest if run.conclusion != "skipped")

    @property
    def _repo(self) -> Repository:
        """Read before any other request, for its present name.

        GitHub answers a write under a former name with a redirect, which PyGithub takes for success.
        """
        if self._known is None:
            with self._client.trying(f"read the repository {self._name}", "contents: read"):
                self._known = self._client.api.get_repo(self._name).complete()
        return self._known

    def _merge(self, number: int, head: str) -> None:
        repo = self._repo
        settings = {
            "merge": repo.allow_merge_commit,
            "squash": repo.allow_squash_merge,
            "rebase": repo.allow_rebase_merge,
        }
        # The settings can be hidden from the token, and a branch rule can forbid what they allow.
        methods = [method for method, allowed in settings.items() if allowed] or list(settings)
        for method in methods:
            try:
                with self._client.trying(f"merge pull request #{number}", "contents: write"):
                    repo.get_pull(number).merge(merge_method=method, sha=head)
                return
            except GitHubError as error:
                if method == methods[-1] or error.status != 405 or "not allowed" not in error.said:
                    raise


def _comment_once(pull: ApiPull, comment: str) -> None:
    text = marked_to_fit("note", comment.strip())
    if comment.strip() and not (pull.comments and any(c.body == text for c in pull.get_issue_comments())):
        pull.create_issue_comment(text)


def _is_own(pull: ApiPull) -> bool:
    """Anyone can give a fork's branch one of our names. A deleted fork leaves no repository."""
    return pull.head.repo is not None and pull.head.repo.id == pull.base.repo.id


def _convert(pull: ApiPull) -> PullRequest:
    return PullRequest(
        number=pull.number,
        branch=pull.head.ref,
        title=pull.title,
        body=pull.body or "",
        url=pull.html_url,
        # Lists have `merged_at` but not `merged`, which would cost a request each.
        state="open" if pull.state == "open" else "merged" if pull.merged_at else "closed",
        head=pull.head.sha,
    )
