"""The model provider's own web search: keeping it from opening addresses, and reading which addresses it found."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from quietdesk.base import web_addresses

Json = dict[str, Any]
_OPENAI_MODEL = "/v1/responses"
_OPENAI_SEARCH = "/v1/alpha/search"
_SOURCES = "web_search_call.action.sources"


def from_index_only(target: str, request: Json) -> Json:
    """Return the request with OpenAI's search held to its own index.

    With live access it opens any address that the agent names, which would get round the guard on `web.fetch`.
    Anthropic's search takes only a query.
    """
    if target.startswith(_OPENAI_SEARCH):
        return request | {"settings": _object(request.get("settings")) | {"external_web_access": False}}
    if target.startswith(_OPENAI_MODEL) and (tools := list(_search_tools(request))):
        for tool in tools:
            # The older kinds of this tool ignore the setting.
            tool.update(type="web_search", external_web_access=False)
        return request | {"include": [*_list(request.get("include")), _SOURCES]}
    return request


def watch_reply(
    target: str, request: Json, reply: Iterator[bytes], on_results: Callable[[list[str]], None]
) -> Iterator[bytes]:
    """Pass a reply on, giving `on_results` the addresses of any search results before the agent can act on them."""
    if target.startswith(_OPENAI_SEARCH):
        whole = b"".join(reply)
        on_results(_in_standalone_search(request, _parsed(whole)))
        yield whole
        return
    unfinished = b""
    for chunk in reply:
        *lines, unfinished = (unfinished + chunk).split(b"\n")
        for line in lines:
            on_results(_in_model_reply(line))
        yield chunk
    on_results(_in_model_reply(unfinished))


def in_hook_event(event: Json) -> list[str]:
    """Return the addresses that Claude Code says its search found. A result that is a string is a model's summary."""
    results = _list(_object(event.get("tool_response")).get("results"))
    return [url for result in results for url in _urls(_object(result).get("content"))]


def _in_model_reply(line: bytes) -> list[str]:
    """Return the addresses of the search results in one line of a model's reply.

    Only the provider's own blocks count. The model's text, and its calls' arguments, are the agent's words.
    """
    if b"web_search" not in line:
        return []
    event = _parsed(line.removeprefix(b"data:"))
    blocks = [event.get("content_block"), event.get("item"), *_list(event.get("content")), *_list(event.get("output"))]
    addresses = []
    for block in map(_object, blocks):
        action = _object(block.get("action"))
        if block.get("type") == "web_search_tool_result":
            addresses += _urls(block.get("content"))
        elif block.get("type") == "web_search_call" and action.get("type") == "search":
            addresses += _urls(action.get("sources"))
    return addresses


def _in_standalone_search(request: Json, reply: Json) -> list[str]:
    """Return the addresses in a reply from OpenAI's search endpoint.

    The endpoint also opens pages and may repeat a query, so an address that the agent sent is left out.
    """
    commands = _object(request.get("commands"))
    if not commands.keys() <= {"search_query", "image_query", "response_length"}:
        return []
    sent = unquote(json.dumps(commands, ensure_ascii=False)).lower()
    addresses = _urls(reply.get("results"))
    return [url for url in addresses if unquote(web_addresses.key(url) or "").lower() not in sent]


def _search_tools(request: Json) -> Iterator[Json]:
    """Yield each search tool that a request declares: at its top, inside a namespace, or by an item of the input."""
    holders = [request, *map(_object, _list(request.get("input")))]
    while holders:
        for tool in map(_object, _list(holders.pop().get("tools"))):
            holders.append(tool)
            if str(tool.get("type")).startswith("web_search"):
                yield tool


def _urls(results: object) -> list[str]:
    urls = [_object(result).get("url") for result in _list(results)]
    return [url for url in urls if isinstance(url, str)]


def _parsed(data: bytes) -> Json:
    with suppress(ValueError, RecursionError):
        return _object(json.loads(data))
    return {}


def _object(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def _list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []
