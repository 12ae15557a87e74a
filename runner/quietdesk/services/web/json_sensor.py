"""A JSON document on the web, with the pages that follow it."""

import json
from collections.abc import Iterable
from typing import Any

import httpx

from quietdesk.base.errors import ToolError
from quietdesk.base.http.request import HttpReply
from quietdesk.services.sensing import paging, records
from quietdesk.services.sensing.sensor import SensorRequest, SourceRecord
from quietdesk.services.web.download import Download


def see(request: SensorRequest) -> Iterable[SourceRecord]:
    download = Download(request, "json", "application/json")
    items: list[Any] = []
    visited: set[str] = set()
    address: str | None = ""  # The owner's own.
    while address is not None:
        if address in visited:
            raise ToolError(f"{download.url.host} leads back to a page that it already gave.")
        visited.add(address)
        reply = download.get(address)
        document = _document(reply, download.url)
        items += records.find_records(document, request.options.get("items"))
        request.check_item_count(len(items))
        address = _next_address(reply, document, download.url)
    return records.source_records(items, request)


def _document(reply: HttpReply, url: httpx.URL) -> Any:
    try:
        document = json.loads(reply.body)
    except ValueError:
        document = None
    if document is None:
        raise ToolError(f'{url.host} did not answer with JSON. For a web page, use "page".')
    return document


def _next_address(reply: HttpReply, document: Any, url: httpx.URL) -> str | None:
    """Return the address of the page after the one at `url`, or None if that is the last."""
    if linked := reply.head.links.get("next", {}).get("url"):
        return linked
    next_page = paging.find_next_page(document)
    if next_page is None:
        return None
    if next_page.address:
        return next_page.address
    if next_page.cursor:
        parameter = "pageToken" if next_page.is_token else "cursor"
        return str(url.copy_set_param(parameter, next_page.cursor))
    raise ToolError(f"{url.host} has more items, and no evident way to ask for them. Narrow the address.")
