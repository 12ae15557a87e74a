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
_OF_A_SIGNATURE = re.compile(
    r"(amp;)?(x-(amz|goog)-[\w-]+|signature|sig|token|jwt|hmac|hm|expires?|exp?|is|policy|key-pair-id|s[etvpr]|sk\w+)=",
    re.IGNORECASE,
)


@lru_cache(maxsize=4096)
def folded(name: str) -> str:
    """`updated_at` and `updatedAt` are one name."""
    return re.sub(r"[_\s-]", "", name).casefold()


def is_volatile(name: str) -> bool:
    return bool(_VOLATILE.fullmatch(folded(name)))


def digest(value: Any, ignore: Collection[str] = ()) -> str:
    """`ignore` has folded names, which match at any depth, and folded dotted paths."""
    return hashlib.sha256(_canonical(value, ignore, "").encode()).hexdigest()[:16]


def _canonical(value: Any, ignore: Collection[str], path: str) -> str:
    if isinstance(value, dict):
        parts = (
            f"{json.dumps(key)}:{_canonical(each, ignore, f'{path}{folded(key)}.')}"
            for key, each in value.items()
            if not (is_volatile(key) or folded(key) in ignore or path + folded(key) in ignore)
        )
        return f"{{{','.join(sorted(parts))}}}"
    if isinstance(value, list):
        return f"[{','.join(sorted(_canonical(each, ignore, path) for each in value))}]"
    return json.dumps(_QUERY.sub(_unsigned, value) if isinstance(value, str) else value)


def _unsigned(address: re.Match[str]) -> str:
    if not _SIGNATURE.search(address[2]):
        return address[0]
    return f"{address[1]}?{'&'.join(part for part in address[2].split('&') if not _OF_A_SIGNATURE.match(part))}"
