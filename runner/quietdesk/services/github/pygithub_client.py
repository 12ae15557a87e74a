"""A PyGithub client that never repeats a write, and its failures in plain words."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from json import JSONDecodeError
from urllib.parse import urlsplit

from github import Auth, Github, GithubException, UnknownObjectException
from github.Repository import Repository
from urllib3.util import Retry

from quietdesk.base.errors import DeskError
from quietdesk.services.github.conventions import API_VERSION, LOOPBACK, PAGE_SIZE, diagnose, explanation


class GitHubError(DeskError):
    """A request failed. `status` is None when no reply came; `said` is GitHub's own explanation."""

    def __init__(self, cause: str, fix: str, *, status: int | None = None, said: str = "") -> None:
        super().__init__(cause, fix)
        self.status = status
        self.said = said

    @property
    def may_have_worked(self) -> bool:
        """GitHub can carry out a write and still lose the reply."""
        return self.status is None or self.status >= 500


class GitHubClient:
    """Make each call on `api` inside `trying`. Its objects are lazy: reading a field can be a request."""

    def __init__(self, api_url: str, token: str) -> None:
        self._token = token.strip()
        if not re.fullmatch(r"[!-~]+", self._token):
            raise DeskError(
                "GITHUB_TOKEN is empty, or has characters that no token has.",
                "Set it to a token for the desk's repository.",
            )
        if not re.match(r"https?://[^/]", api_url):
            raise DeskError("GITHUB_API_URL is not a web address.", "Unset it, or start it with https://.")
        self._host = urlsplit(api_url).hostname
        local = self._host in LOOPBACK
        self.api = Github(
            auth=Auth.Token(self._token),
            base_url=api_url.rstrip("/"),
            api_version=API_VERSION,
            per_page=PAGE_SIZE,
            lazy=True,
            # PyGithub's own policy repeats a POST ten times, and sleeps until a rate limit ends.
            retry=Retry(
                total=2,
                other=0,
                allowed_methods=("GET", "HEAD"),
                status_forcelist=(500, 502, 503, 504),
                backoff_factor=0 if local else 1,
                respect_retry_after_header=False,
                raise_on_status=False,
            ),
            # GitHub asks for a second between writes, and only that reads do not overlap.
            seconds_between_requests=None,
            seconds_between_writes=None if local else 1,
        )

    @contextmanager
    def trying(self, action: str, needs: str) -> Iterator[None]:
        """Raise failures as GitHubError. `action` follows "could not"; `needs` is a workflow permission."""
        # The original errors are dropped, since a traceback would print them unredacted.
        try:
            yield
        except GithubException as error:
            said = explanation(error.data).replace(self._token, "[token]")[:300]
            cause, fix = diagnose(error.status, said, error.headers or {}, needs)
            raise GitHubError(f"Could not {action}: {cause}", fix, status=error.status, said=said) from None
        except (OSError, JSONDecodeError) as error:  # Every error of `requests` is an OSError.
            raise GitHubError(
                f"Could not {action}: no proper reply came from {self._host} ({type(error).__name__}).",
                "Check the network and GITHUB_API_URL, then try again.",
            ) from None


def may_write(repo: Repository, login: str) -> bool:
    """Asks for the permission, since `author_association` misses an organization's private members."""
    try:
        return login == repo.owner.login or repo.get_collaborator_permission(login) in ("admin", "write")
    except UnknownObjectException:
        return False
