"""What a failure on the way to an MCP server means: for the owner, and for whether a write happened."""

import httpx2
from mcp.client.oauth import AuthorizationRequiredError, OAuthError, OAuthUnavailableError
from mcp.shared.exceptions import MCPError
from mcp.types import INVALID_PARAMS, METHOD_NOT_FOUND

from quietdesk.base.errors import OutcomeUnknown, ToolError
from quietdesk.base.secrets import Secrets
from quietdesk.base.text import one_line
from quietdesk.model.tools import Server
from quietdesk.services.mcp.connection import McpAttempt
from quietdesk.services.mcp.server_entry import has_own_key

_NEVER_CONNECTED = (httpx2.ConnectError, httpx2.ConnectTimeout)


def innermost(error: BaseException) -> BaseException:
    """The fault itself, without the task groups and the SDK's error around it."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error.__cause__ if isinstance(error, MCPError) and error.__cause__ else error


def fault(server: Server, error: BaseException, attempt: McpAttempt, secrets: Secrets, detail: str = "") -> ToolError:
    error = innermost(error)
    if isinstance(error, ToolError):
        return ToolError(str(error))
    subject = f"The MCP server {server.name}"
    said = one_line(secrets.redact(str(error))).rstrip(".") or type(error).__name__
    connect = f"`quietdesk connect {server.name}`"
    if isinstance(error, AuthorizationRequiredError):
        return ToolError(f"{subject} needs a sign-in, or its sign-in has lapsed. Run {connect}.")
    if isinstance(error, OAuthUnavailableError):
        return ToolError(f"{subject} could not renew its sign-in: {said}. Try again later.")
    if isinstance(error, OAuthError):
        return ToolError(f"{subject} could not use its sign-in: {said}. Run {connect}.")
    if attempt.status in (401, 403) and has_own_key(server):
        return ToolError(f"{subject} refused its key (HTTP {attempt.status}). Check its headers in mcp.json.")
    if isinstance(error, httpx2.LocalProtocolError):  # Its text quotes the header.
        return ToolError(f"{subject} has a header that cannot be sent. Check its headers in mcp.json.")
    if isinstance(error, _NEVER_CONNECTED) and not _accepted(attempt):
        return ToolError(f"{subject} could not be reached: {said}. Check its url in mcp.json, or try again later.")
    if attempt.status and attempt.status >= 300:
        said += f" (HTTP {attempt.status})"
    if not attempt.sent:
        return ToolError(f"{subject} is not available: {said}. {detail}".strip())
    if _refused(error, attempt):
        return ToolError(f"{subject} refused the call: {said}.")
    return OutcomeUnknown(f"{subject} gave no usable answer: {said}. {detail}".strip())


def _accepted(attempt: McpAttempt) -> bool:
    """If so, a failure to connect comes from resuming the reply, not from sending the request."""
    return attempt.status is not None and attempt.status < 300


def _refused(error: BaseException, attempt: McpAttempt) -> bool:
    """A 5xx or an internal error can come after the work was done, so neither counts."""
    if not isinstance(error, MCPError):
        return False
    return error.code in (METHOD_NOT_FOUND, INVALID_PARAMS) or 400 <= (attempt.status or 0) < 500
