"""A JSON document on the web, with the pages that follow it."""

import json
from collections.abc import Iterable
from typing import Any

from quietdesk.base.errors import ToolError
from quietdesk.services.sensing import paging, records
from quietdesk.services.sensing.sensor import SensorRequest, SourceRecord
from quietdesk.services.web.download import Download


def see(look: SensorRequest) -> Iterable[SourceRecord]:
    download = Download(look, "json", "application/json")
    found: list[Any] = []
    visited: set[str] = set()
    address: str | None = ""
    while address is not None:
        if address in visited:
            raise ToolError(f"{download.url.host} leads back to a page that it already gave.")
        visited.add(address)
        reply = download.get(address)
        try:
            document = json.loads(reply.body)
        except ValueError:
            document = None
        if document is None:
            raise ToolError(f'{download.url.host} did not answer with JSON. For a web page, use "page".')
        found += records.listed(document, look.options.get("items"))
        look.admit(len(found))
        address = reply.head.links.get("next", {}).get("url") or _next(download, paging.following(document))
    return records.things(found, look)


def _next(download: Download, more: paging.Next | None) -> str | None:
    if more is None or more.address:
        return more.address if more else None
    if more.cursor:
        return str(download.url.copy_set_param("pageToken" if more.is_token else "cursor", more.cursor))
    raise ToolError(f"{download.url.host} has more items, and no evident way to ask for them. Narrow the address.")
