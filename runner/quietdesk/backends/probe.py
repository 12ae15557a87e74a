"""Trying a key on the provider's list of models, which costs nothing."""

from collections.abc import Mapping

import httpx

from quietdesk.backends.base import Upstream
from quietdesk.base.errors import DeskError, ToolError
from quietdesk.base.http.attempt import Attempt
from quietdesk.base.http.request import fetch

_SECONDS = 15


class KeyRejected(DeskError):
    pass


def accepts(upstream: Upstream, env: Mapping[str, str]) -> bool:
    """False where this cannot tell: a subscription or a restricted key may call a model without listing them."""
    name, key = upstream.key_name, upstream.key
    if not (key.isascii() and key.isprintable()) or " " in key:
        raise KeyRejected(f"{name} has characters that no key has.", "Copy it again.")
    if name == "CLAUDE_CODE_OAUTH_TOKEN":
        return False
    anthropic = name == "ANTHROPIC_API_KEY"
    headers = {"x-api-key": key, "anthropic-version": "2023-06-01"} if anthropic else {"Authorization": f"Bearer {key}"}
    attempt = Attempt("The model's endpoint", _SECONDS)

    def ask() -> int:
        url = httpx.URL(f"{upstream.url}/models")
        reply = fetch(attempt, url, limit=10**7, authorities=env.get("SSL_CERT_FILE"), headers=headers)
        return reply.head.status_code

    try:
        status = attempt.run(ask)
    except ToolError as error:
        variable = "ANTHROPIC_BASE_URL" if anthropic else "OPENAI_BASE_URL"
        raise DeskError(str(error), f"Check the network, and {variable} if it is set.") from None
    if status == 401:
        raise KeyRejected(f"The model's provider rejects {name}.", "Make a new key, and set it to that.")
    return status == 200
