"""Following HTTP redirects, one request at a time, so that the caller judges every address."""

from collections.abc import Callable

import httpx

from quietdesk.base.http.request import HttpReply

MOST_REDIRECTS = 8


def follow_redirects(
    url: httpx.URL,
    get: Callable[[httpx.URL], HttpReply],
    join: Callable[[httpx.URL, str], httpx.URL] = httpx.URL.join,
) -> tuple[httpx.URL, HttpReply]:
    """Return the last address that was requested, and its reply. After `MOST_REDIRECTS` that is still a redirect.

    `get` makes one request. It holds the caller's policy: which addresses are allowed, and which get credentials.
    `join` makes the next address from the current one and a Location header. Either may raise to refuse an address.
    """
    reply = get(url)
    for _ in range(MOST_REDIRECTS):
        if reply.location is None:
            break
        url = join(url, reply.location)
        reply = get(url)
    return url, reply
