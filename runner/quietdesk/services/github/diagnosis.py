"""Why a request to GitHub cannot be made or was refused, and what to do about it, for PyGithub and api.py alike."""

import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime

BAD_ADDRESS = ("GITHUB_API_URL is not a web address.", "Unset it, or start it with https://.")
"""The cause and the fix, where `is_web_address` is false."""


def is_web_address(url: str) -> bool:
    return bool(re.match(r"https?://[^/]", url))


def could_be_token(text: str) -> bool:
    """Return whether the text is fit for a header. A library's complaint about one that is not would quote it."""
    return bool(re.fullmatch(r"[!-~]+", text))


def explanation(body: object, token: str) -> str:
    """Return GitHub's own words from the parsed body of a refusal, without the token."""
    if not isinstance(body, dict):
        return ""
    # The message of a failed validation says only that it failed. The reasons are in its list of errors.
    reasons = [_reason(error) for error in body.get("errors") or ()]
    if not reasons:
        reasons = [str(body.get("message", ""))]
    return "; ".join(reasons).rstrip(".").replace(token, "[token]")


def _reason(error: object) -> str:
    if not isinstance(error, dict):
        return str(error)
    return str(error.get("message") or f"{error.get('field')} is {error.get('code')}")


@dataclass(frozen=True)
class RefusedRequest:
    status: int
    explanation: str
    headers: Mapping[str, str]

    @property
    def is_rate_limit(self) -> bool:
        if self.status == 403:
            return "rate limit" in self.explanation.lower() or "retry-after" in self.headers
        return self.status == 429

    def seconds_to_wait(self) -> float:
        """Return how long the rate limit lasts, or 0 if the refusal has another cause."""
        if not self.is_rate_limit:
            return 0
        # GitHub prescribes this order.
        if self._retry_after is not None:
            return max(self._retry_after, 1)
        if self._reset_time is not None:
            return max(self._reset_time - time.time(), 1)
        return 60

    def cause_and_fix(self, needs: str, variable: str = "GITHUB_TOKEN") -> tuple[str, str]:
        """Put the refusal in plain words. `needs` is the request's permission, and `variable` holds the token."""
        if self.status == 401:
            return "GitHub rejected the token.", f"Set {variable} to one that is not expired or revoked."
        if self.is_rate_limit:
            return "GitHub's rate limit is used up.", f"Try again {self._end_of_limit()}."
        if self.status == 403 and "not accessible" in self.explanation:
            return "the token lacks a permission.", f"Give it `{needs}`; in a workflow, under the job's `permissions`."
        if self.status == 404:
            fix = f"Check GITHUB_REPOSITORY, and that the token has `{needs}` there."
            return "GitHub found no such thing, or hides it from this token.", fix
        if self.status == 410 and "disabled" in self.explanation:
            return "the repository has issues switched off.", "Tick Issues under Settings, General, Features."
        if self.status >= 500:
            fix = "Try again later; https://www.githubstatus.com lists outages."
            return f"GitHub is having trouble (HTTP {self.status}).", fix
        if self.explanation:
            return f"GitHub refused (HTTP {self.status}): {self.explanation}.", ""
        return f"GitHub refused (HTTP {self.status}).", ""

    def _end_of_limit(self) -> str:
        if self._retry_after is not None:
            return f"in {self._retry_after} seconds"
        if self._reset_time is not None:
            return f"after {datetime.fromtimestamp(self._reset_time, UTC):%H:%M} UTC"
        return "in a minute"

    @property
    def _retry_after(self) -> int | None:
        seconds = self.headers.get("retry-after", "")
        return int(seconds) if seconds.isdecimal() else None

    @property
    def _reset_time(self) -> int | None:
        """When the hourly limit ends, if it is used up. Every reply has a reset time, even under the other limit."""
        reset = self.headers.get("x-ratelimit-reset", "")
        if self.headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
            return int(reset)
        return None
