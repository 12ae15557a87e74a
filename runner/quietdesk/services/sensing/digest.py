"""A fingerprint that is blind to order, and to fields that change when nothing has happened."""

import hashlib
import json
import re
from collections.abc import Collection
from functools import lru_cache
from typing import Any

_VOLATILE = re.compile(
    r"(last|date)?(updated?|modified|fetched|retrieved|generated|synced|refreshed|checked|polled|accessed|viewed|seen"
    r"|cached|activity)(at|on|time|date|timestamp|ms|utc)?"
    r"|(num|total)?(view|pageview|reaction|like|upvote|downvote|vote|star|stargazer|watcher|follower|download|hit"
    r"|impression)s?(count|total)?"
    r"|(is)?(un)?read(at)?|etag|(request|trace|correlation)id|nonce|cursor|now|servertime|uptime|elapsed(ms)?|took"
    r"|age|ago|timeago|expiresin|expirytime|ttl|sortorder|prioritysortorder|childorder|dayorder"
)
_QUERY = re.compile(r"""(https?://[^\s?"'<>()]{1,2000})\?([^\s"'<>()]*)""")
_SIGNATURE = re.compile(r"(?:^|[&;])(?:x-amz-|x-goog-)?(?:signature|sig|token|jwt|hmac|hm|expires)=", re.IGNORECASE)
_SIGNATURE_PARAMETER = re.compile(
    r"(amp;)?(x-(amz|goog)-[\w-]+|signature|sig|token|jwt|hmac|hm|expires?|exp?|is|policy|key-pair-id|s[etvpr]|sk\w+)=",
    re.IGNORECASE,
)


@lru_cache(maxsize=4096)
def folded(name: str) -> str:
    """Return a field's name in the form that is compared, in which `updated_at` and `updatedAt` are the same."""
    return re.sub(r"[_\s-]", "", name).casefold()


def is_volatile(name: str) -> bool:
    """Return whether a field of this name changes when nothing has happened, as a view count does."""
    return bool(_VOLATILE.fullmatch(folded(name)))


def digest(value: Any, ignore: Collection[str] = ()) -> str:
    """Return a JSON value's digest. `ignore` has folded names, which match at any depth, and folded dotted paths."""
    return hashlib.sha256(_canonical(value, ignore, "").encode()).hexdigest()[:16]


def _canonical(value: Any, ignore: Collection[str], prefix: str) -> str:
    """Return a value as sorted JSON, without the fields that do not count. `prefix` is its dotted path."""
    if isinstance(value, dict):
        fields = []
        for key, child in value.items():
            path = prefix + folded(key)
            if not (is_volatile(key) or folded(key) in ignore or path in ignore):
                fields.append(json.dumps(key) + ":" + _canonical(child, ignore, f"{path}."))
        return "{" + ",".join(sorted(fields)) + "}"
    if isinstance(value, list):
        children = [_canonical(child, ignore, prefix) for child in value]
        return "[" + ",".join(sorted(children)) + "]"
    if isinstance(value, str):
        return json.dumps(_QUERY.sub(_without_signature, value))
    return json.dumps(value)


def _without_signature(url: re.Match[str]) -> str:
    """Return a signed URL without the parameters that differ each time it is signed."""
    address, query = url.groups()
    if not _SIGNATURE.search(query):
        return url[0]
    kept = [parameter for parameter in query.split("&") if not _SIGNATURE_PARAMETER.match(parameter)]
    return f"{address}?{'&'.join(kept)}"
