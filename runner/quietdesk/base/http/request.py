"""One HTTP request within an Attempt. It is never repeated or redirected here, and its reply has a cap."""

import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from typing import Any
from urllib.request import getproxies, proxy_bypass

import httpx

from quietdesk.base.http.attempt import Attempt, NoAnswer, tls

MOST_REDIRECTS = 8
_CONNECT_SECONDS = 10


class Unreachable(NoAnswer):
    """No connection was made, so nothing was sent."""


@dataclass(frozen=True)
class HttpReply:
    head: httpx.Response
    body: bytes

    @property
    def location(self) -> str | None:
        """Where a redirect points."""
        return self.head.headers["location"] if self.head.has_redirect_location else None


def open_transport(url: httpx.URL, authorities: str | None, *, direct: bool = False) -> httpx.HTTPTransport:
    """Return a transport for the URL's host. Passed to `fetch`, it keeps its connection between requests."""
    proxy = None if direct or proxy_bypass(url.host) else getproxies().get(url.scheme)
    # Loading the authorities is slow, and plain HTTP has no use for them.
    return httpx.HTTPTransport(verify=url.scheme == "https" and tls(authorities), proxy=proxy)


def fetch(
    attempt: Attempt,
    url: httpx.URL,
    *,
    limit: int,
    authorities: str | None,
    headers: Mapping[str, str],
    method: str = "GET",
    json: object = None,
    address: str | None = None,
    transport: httpx.HTTPTransport | None = None,
) -> HttpReply:
    """With `address`, connects there and nowhere else, while the certificate must still be the URL's host's.

    Errors never quote the URL, which can be a secret. A bare transport has no cookies, .netrc or log of addresses.
    """

    def trace(event: str, info: dict[str, Any]) -> None:
        if event == "connection.connect_tcp.complete":
            attempt.watch(info["return_value"].get_extra_info("socket"))
        elif event == "http11.send_request_headers.started" and method != "GET":
            attempt.sending()

    seconds = attempt.left()
    extensions = {"trace": trace, "timeout": httpx.Timeout(seconds, connect=min(seconds, _CONNECT_SECONDS)).as_dict()}
    request = httpx.Request(
        method,
        url.copy_with(host=address) if address else url,
        headers={"Host": url.netloc.decode(), "User-Agent": "Quietdesk", "Accept-Encoding": "gzip", **headers},
        json=json,
        extensions=extensions | ({"sni_hostname": url.raw_host.decode()} if address else {}),
    )
    with ExitStack() as cleanup:
        if transport is None:
            transport = cleanup.enter_context(open_transport(url, authorities, direct=bool(address)))
        try:
            response = transport.handle_request(request)
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            untrusted = "CERTIFICATE_VERIFY_FAILED" in str(error)
            raise Unreachable(
                f"{attempt.system} {'has a certificate that is not trusted' if untrusted else 'could not be reached'}."
            ) from None
        cleanup.enter_context(closing(response))
        return HttpReply(response, b"" if response.has_redirect_location else _body(attempt, response, limit))


def first_reachable(addresses: Sequence[str], get: Callable[[str], HttpReply]) -> HttpReply:
    """A name can have several addresses, of which some cannot be reached from here."""
    for address in addresses[:-1]:
        with suppress(Unreachable):
            return get(address)
    return get(addresses[-1])


def _body(attempt: Attempt, response: httpx.Response, limit: int) -> bytes:
    """httpx would inflate each piece whole, before its size could be checked."""
    encoding = response.headers.get("content-encoding", "").lower()
    if encoding not in ("", "identity", "gzip", "x-gzip", "deflate"):
        raise NoAnswer(f"{attempt.system} used a compression that was not asked for.")
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 32) if encoding not in ("", "identity") else None
    body = bytearray()
    for piece in response.iter_raw():
        body += inflater.decompress(piece, limit + 1 - len(body)) if inflater else piece
        if max(len(body), response.num_bytes_downloaded) > limit:
            raise NoAnswer(f"{attempt.system} sent more than {limit // 10**6} MB, which is too much to read.")
    return bytes(body)
