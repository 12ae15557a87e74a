"""The text of a web page, as one item."""

import re
from dataclasses import replace

from quietdesk.base import charsets
from quietdesk.base.errors import ToolError
from quietdesk.base.html_text import html_to_text
from quietdesk.services.sensing import records
from quietdesk.services.sensing.sensor import SensorRequest, SourceRecord
from quietdesk.services.web.download import Download

_AGO = re.compile(r"\b(\d{1,4}|an?) ?(s|m|h|d|(sec|second|min|minute|hour|day|week|month|year)s?) ago\b|\bjust now\b")


def see(request: SensorRequest) -> list[SourceRecord]:
    download = Download(request, "page", "text/html, text/*;q=0.9, */*;q=0.5")
    reply = download.get()
    content_type = reply.head.headers.get("content-type", "").lower()
    if not re.match(r"$|text/|[^;]*[/+](json|xml)", content_type):
        raise ToolError(f"{download.url.host} did not answer with a page of text.")
    source = charsets.decode_document(reply.body, reply.head.charset_encoding)
    page = _record(source, content_type, download, request)
    as_labelled = reply.body.decode(reply.head.encoding or "utf-8", "replace")
    if as_labelled == source:
        return [page]
    # The ledger may know the page by how it reads under its label, and it must not be news again.
    return [replace(page, former=[_record(as_labelled, content_type, download, request)])]


def _record(text: str, content_type: str, download: Download, request: SensorRequest) -> SourceRecord:
    """Return the page as an item. Words such as "5 minutes ago" are shown, but do not count as a change."""
    if "html" in content_type or (not content_type and text.lstrip().startswith("<")):
        text = html_to_text(text, str(download.url))
    if not text.strip():
        raise ToolError(f"The page at {download.url.host} has no text; it may need scripts.")
    lines = records.watched_lines(text, request)
    compared = [_AGO.sub("", line) for line in lines]
    shown = "\n".join(lines) or 'No line of the page is left by "watch" and "ignore".'
    title = text.strip().partition("\n")[0]
    return SourceRecord("page", title, compared or [""], shown)
