"""The one issue that tells the owner what is wrong."""

import hashlib
import json
import re

from github.Issue import Issue
from github.Repository import Repository

from quietdesk.services.forge import marked_to_fit
from quietdesk.services.github.pygithub_client import may_write

REPORT_TITLE = "Quietdesk needs your attention"
_BOT = "github-actions[bot]"
_REPORT_MARK = re.compile(r"<!-- quietdesk:report (?P<revision>\d+) (?P<call>\w+) -->")


class TroubleIssue:
    """The report's issue, whose hidden marks let an interrupted update be finished by repeating it.

    The body names its revision and the call that wrote it. A comment names the revision that it
    follows, and is posted before the body changes. So the same news is told once for each revision.
    """

    def __init__(self, repo: Repository) -> None:
        self._repo = repo

    def update(self, standing: str, news: str) -> None:
        call = _digest(standing, news)
        found = self._open_issues()
        if not found:
            if standing:
                self._repo.create_issue(REPORT_TITLE, marked_to_fit(f"report 1 {call}", standing))
            return
        (issue, mark), *doubles = found
        for double, _ in doubles:  # Two ticks can each open one at the same moment.
            double.edit(state="closed", state_reason="not_planned")
        if mark["call"] == call:
            return
        revision = int(mark["revision"])
        if news:
            self._tell(issue, marked_to_fit(f"news {revision} {_digest(news)}", news))
        if not standing:
            issue.edit(state="closed", state_reason="completed")
        elif news or issue.body != marked_to_fit(f"report {revision} {mark['call']}", standing):
            issue.edit(body=marked_to_fit(f"report {revision + 1} {call}", standing))

    def _open_issues(self) -> list[tuple[Issue, re.Match[str]]]:
        return [
            (issue, mark)
            for issue in self._repo.get_issues(state="open", sort="created", direction="asc")
            if (mark := _REPORT_MARK.match(issue.body or ""))
            # Pull requests are listed too. Asking `issue.pull_request` would cost a request.
            and issue.html_url.endswith(f"/issues/{issue.number}")
            and self._is_trusted(issue.user.login)
        ]

    def _tell(self, issue: Issue, text: str) -> None:
        mark = text.partition("\n")[0]
        earlier = issue.get_comments() if issue.comments else ()
        if not any(c.body.startswith(mark) and self._is_trusted(c.user.login) for c in earlier):
            issue.create_comment(text)

    def _is_trusted(self, login: str) -> bool:
        return login == _BOT or may_write(self._repo, login)


def _digest(*texts: str) -> str:
    return hashlib.sha256(json.dumps(texts).encode()).hexdigest()[:16]
