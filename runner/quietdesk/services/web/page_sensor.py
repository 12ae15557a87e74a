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


def see(look: SensorRequest) -> list[SourceRecord]:
    download = Download(look, "page", "text/html, text/*;q=0.9, */*;q=0.5")
    reply = download.get()
    kind = reply.head.headers.get("content-type", "").lower()
    if not re.match(r"$|text/|[^;]*[/+](json|xml)", kind):
        raise ToolError(f"{download.url.host} did not answer with a page of text.")
    source = charsets.decode_document(reply.body, reply.head.charset_encoding)
    page = _page(source, kind, download, look)
    literal = reply.body.decode(reply.head.encoding or "utf-8", "replace")
    if literal == source:
        return [page]
    return [replace(page, former=[_page(literal, kind, download, look)])]


def _page(text: str, kind: str, download: Download, look: SensorRequest) -> SourceRecord:
    if "html" in kind or (not kind and text.lstrip().startswith("<")):
        text = html_to_text(text, str(download.url))
    if not text.strip():
        raise ToolError(f"The page at {download.url.host} has no text; it may need scripts.")
    kept = records.lines(text, look)
    steady = [_AGO.sub("", line) for line in kept]
    shown = "\n".join(kept) or 'No line of the page is left by "watch" and "ignore".'
    return SourceRecord("page", text.strip().partition("\n")[0], steady or [""], shown)
