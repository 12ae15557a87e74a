"""Why a run failed, in plain words."""

import re

from quietdesk.backends.base import Upstream


def of_request(upstream: Upstream, status: int, words: str) -> str:
    base_url = "ANTHROPIC_BASE_URL" if upstream.api == "messages" else "OPENAI_BASE_URL"
    if status == 0:
        return f"The model's server could not be reached ({words}). Check the network, and {base_url} if it is set."
    if status == 402 or re.search("credit|billing|quota", words, re.IGNORECASE):
        cause = "The model account is out of credit. Add some with the provider."
    elif status in (401, 403):
        cause = f"The model's provider refused the key. Check that {upstream.key_name} is right and has not expired."
    elif status == 429:
        cause = "The model's rate limit or the plan's usage limit was reached. It passes with time."
    elif status >= 500:
        cause = "The model's provider is down or overloaded. It usually passes with time."
    elif status == 404:
        cause = f"The provider knows no such model or address. Check the job's model, and {base_url} if it is set."
    else:
        cause = "The model's provider refused the request."
    return f"{cause} It answered {status}: {words}"
