"""Fetches the address that the owner wrote, and those that it leads to."""

import contextlib
import re

import httpx

from quietdesk.base.errors import ToolError
from quietdesk.base.http import public_addresses
from quietdesk.base.http.redirects import MOST_REDIRECTS, follow_redirects
from quietdesk.base.http.request import HttpReply, fetch, first_reachable
from quietdesk.model.sensors import MAX_BYTES
from quietdesk.rules import verdict
from quietdesk.services.sensing.sensor import SensorRequest


class Download:
    """Errors name only the host, because the rest of an address can be a secret."""

    def __init__(self, look: SensorRequest, kind: str, accept: str) -> None:
        self._look = look
        self.url = self._home = _web_address(httpx.URL(), look.filled(look.options[kind]))
        """Where the last reply came from."""
        self._accept = {"accept": accept}
        self._headers = {name.lower(): text for name, text in look.filled(look.options.get("headers", {})).items()}
        self._public_only = False
        """Whether a public site has had a say in where to go. From then on, nothing private is fetched."""

    def get(self, address: str = "") -> HttpReply:
        """The owner's address, or one relative to the last reply's."""
        first_url = _web_address(self.url, address) if address else self.url
        self.url, reply = follow_redirects(first_url, self._request, _web_address)
        if reply.location is not None:
            raise ToolError(f"{self._home.host} redirected more than {MOST_REDIRECTS} times.")
        if not reply.head.is_success:
            raise ToolError(f"{self.url.host} answered with HTTP {reply.head.status_code}.")
        self._look.spend(len(reply.body))
        return reply

    def _request(self, url: httpx.URL) -> HttpReply:
        attempt = self._look.attempt(url.host)
        home, context = self._home, self._look.context
        # The rules come first, because a lookup already tells the name to whoever runs its domain.
        if denial := verdict.for_url(context.role.rules, str(url)):
            raise ToolError(denial)
        try:
            found = public_addresses.resolve(url.raw_host.decode())
        except (OSError, UnicodeError):
            raise ToolError(f"No site is named {url.host}. Check the spelling, and the network.") from None
        public = [public_addresses.is_public(each) for each in found]
        if self._public_only and not all(public):
            raise ToolError(f"A public site led to {url.host}, which is not on the public internet.")
        self._public_only |= any(public)
        is_home = url.netloc == home.netloc and url.scheme in (home.scheme, "https")
        headers = self._accept | (self._headers if is_home else {})

        def get(address: str) -> HttpReply:
            authorities = context.env.get("SSL_CERT_FILE")
            return fetch(attempt, url, limit=MAX_BYTES, authorities=authorities, headers=headers, address=address)

        return attempt.run(lambda: first_reachable(found, get))


def _web_address(base: httpx.URL, text: str) -> httpx.URL:
    with contextlib.suppress(httpx.InvalidURL, ValueError):
        url = (base.join(text) if base.host else httpx.URL(text)).copy_with(fragment=None)
        if url.userinfo:
            raise ToolError('An address cannot hold a user name or a password. Put the login in "headers".')
        if re.fullmatch("https?", url.scheme) and url.host and (url.port or 0) < 2**16:
            return url
    raise ToolError("The address, or one that it leads to, is not a web address that starts with https:// or http://.")
