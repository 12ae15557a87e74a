"""What all of the desk's GitHub clients share. It does without PyGithub, which is too slow for an idle tick."""

from collections.abc import Mapping
from datetime import UTC, datetime

API_VERSION = "2022-11-28"
PAGE_SIZE = 100
LOOPBACK = ("127.0.0.1", "::1", "localhost")


def api_url(env: Mapping[str, str]) -> str:
    return (env.get("GITHUB_API_URL") or "https://api.github.com").rstrip("/")


def api_headers(token: str) -> dict[str, str]:
    return {
        "Authorization": f"Bearer {token}",
        "Accept": "application/vnd.github+json",
        "X-GitHub-Api-Version": API_VERSION,
    }


def marked(text: str, kind: str = "") -> str:
    """With a hidden mark that says the desk wrote it. The author cannot, where the token is the owner's own.

    The mark leads, where neither cutting nor an unclosed code fence can reach it. Sensors pass over an issue whose mark
    has a `kind`, as that is the runner's own business.
    """
    return f"<!-- quietdesk{f':{kind}' if kind else ''} -->\n{text}"


def is_marked(body: str | None) -> bool:
    """Not so for a reply that quotes a mark. The workflow's condition makes the same test."""
    return (body or "").startswith("<!-- quietdesk")


def explanation(data: object) -> str:
    """A failed validation says only that; the reasons are in its list of errors."""
    if not isinstance(data, dict):
        return ""
    reasons = [
        error.get("message") or f"{error.get('field')} is {error.get('code')}" if isinstance(error, dict) else error
        for error in data.get("errors") or ()
    ]
    return "; ".join(map(str, reasons or [data.get("message", "")])).rstrip(".")


def is_rate_limit(status: int, said: str, headers: Mapping[str, str]) -> bool:
    return status == 429 or (status == 403 and ("rate limit" in said.lower() or "retry-after" in headers))


def diagnose(
    status: int, said: str, headers: Mapping[str, str], needs: str, variable: str = "GITHUB_TOKEN"
) -> tuple[str, str]:
    """A refusal's cause and its fix. `variable` holds the token."""
    if status == 401:
        return "GitHub rejected the token.", f"Set {variable} to one that is not expired or revoked."
    if is_rate_limit(status, said, headers):
        return "GitHub's rate limit is used up.", f"Try again {_limit_end(headers)}."
    if status == 403 and "not accessible" in said:
        return (
            "the token lacks a permission.",
            f"Give it `{needs}`; in a workflow, under the job's `permissions`.",
        )
    if status == 404:
        return (
            "GitHub found no such thing, or hides it from this token.",
            f"Check GITHUB_REPOSITORY, and that the token has `{needs}` there.",
        )
    if status == 410 and "disabled" in said:
        return "the repository has issues switched off.", "Tick Issues under Settings, General, Features."
    if status >= 500:
        return (
            f"GitHub is having trouble (HTTP {status}).",
            "Try again later; https://www.githubstatus.com lists outages.",
        )
    return f"GitHub refused (HTTP {status}){f': {said}' if said else ''}.", ""


def _limit_end(headers: Mapping[str, str]) -> str:
    """In the order that GitHub prescribes. Every reply has a reset time, even under the other limit."""
    if (seconds := headers.get("retry-after", "")).isdecimal():
        return f"in {seconds} seconds"
    reset = headers.get("x-ratelimit-reset", "")
    if headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return f"after {datetime.fromtimestamp(int(reset), UTC):%H:%M} UTC"
    return "in a minute"
