"""The entries of an RSS or Atom feed."""

import io
import re
from dataclasses import replace
from typing import Any

import feedparser  # type: ignore[import-untyped]

from quietdesk.base import charsets
from quietdesk.base.errors import ToolError
from quietdesk.base.html_text import html_to_text
from quietdesk.services.sensing.sensor import SensorRequest, SourceRecord
from quietdesk.services.web.download import Download

_ENTRY = re.compile(rb"<(?:item|entry)[\s>]")
_END = re.compile(rb"</(?:\w+:)?(?:rss|feed|RDF)\s*>")


def see(request: SensorRequest) -> list[SourceRecord]:
    download = Download(request, "feed", "application/atom+xml, application/rss+xml, application/xml;q=0.9, */*;q=0.5")
    reply = download.get()
    request.check_item_count(len(_ENTRY.findall(reply.body)))
    as_labelled = _parse(reply.body, reply.head.headers.get("content-type", "application/xml"))
    feed = as_labelled
    # feedparser takes a label literally, and where that fails it guesses a Western charset.
    if isinstance(feed.get("bozo_exception"), feedparser.CharacterEncodingOverride):
        text = charsets.decode_document(reply.body, reply.head.charset_encoding)
        if "\ufffd" not in text:
            feed = _parse(text.encode(errors="replace"), "application/xml; charset=utf-8")
    _check_is_whole_feed(feed, reply.body, download.url.host)

    records = _records(feed)
    if feed is as_labelled or len(as_labelled.entries) != len(records):
        return records
    # The ledger may know an entry by how it reads under the label, and it must not be news again.
    return [replace(record, former=[former]) for record, former in zip(records, _records(as_labelled), strict=True)]


def _check_is_whole_feed(feed: Any, body: bytes, host: str) -> None:
    if not feed.get("version"):
        raise ToolError(f'{host} did not answer with an RSS or Atom feed. For a web page, use "page".')
    # Many feeds are a little malformed and still whole.
    if feed.bozo and not _END.search(body.replace(b"\0", b"")):
        raise ToolError(f"The feed at {host} is cut short.")


def _parse(body: bytes, content_type: str) -> Any:
    # Given anything but a stream, feedparser may open it as a file or an address.
    return feedparser.parse(
        io.BytesIO(body),
        response_headers={"content-type": content_type},
        sanitize_html=False,
        resolve_relative_uris=False,
    )


def _records(feed: Any) -> list[SourceRecord]:
    """Return the entries, oldest first."""
    entries = feed.entries[::-1]
    if all(map(_date, entries)):
        entries.sort(key=_date)
    return [_record(entry) for entry in entries]


def _record(entry: Any) -> SourceRecord:
    content = entry["content"][0]["value"] if entry.get("content") else entry.get("summary", "")
    title = entry.get("title", "")
    link = entry.get("link", "")
    fields = {"title": title, "link": link, "author": entry.get("author", ""), "text": html_to_text(content)}
    return SourceRecord(entry.get("id") or link or None, title, fields)


def _date(entry: Any) -> tuple[int, ...]:
    fields = dict(entry)  # Without feedparser's deprecated fallbacks.
    return tuple(fields.get("published_parsed") or fields.get("updated_parsed") or ())
