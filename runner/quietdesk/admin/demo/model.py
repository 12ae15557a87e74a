"""A scripted model on loopback, which speaks enough of the Messages and Responses APIs to drive the real CLIs.

A script is a list of turns. Each request uses up the first one that applies. A turn's keys, all optional:

    text     what the model says
    tool     {"name", "input"}, or a list of them. For the Responses API a string input makes a freeform
             call, and "namespace" names the tool's namespace
    found    addresses that the provider's own web search found
    status   an HTTP error to answer with, along with `error` (fields of its body) and `headers`
    stop     the Messages API's stop reason
    delay    seconds to wait first
    usage    [input tokens, output tokens]
    match    the turn applies only to a request that holds this text
    repeat   the turn is never used up
"""

import json
import secrets
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

Json = dict[str, Any]
_EXHAUSTED: Json = {"status": 400, "error": {"message": "The script has no turn left."}}
_ERROR_TYPES = {
    400: "invalid_request",
    401: "authentication",
    404: "not_found",
    429: "rate_limit",
    529: "overloaded",
}


class ScriptedModel(ThreadingHTTPServer):
    def __init__(self, turns: Sequence[Json] = ()) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.requests: list[Json] = []
        self._turns = list(turns)
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *details: object) -> None:
        self.shutdown()
        self.server_close()

    def script(self, turns: Sequence[Json]) -> None:
        """Replace the turns that are left."""
        with self._lock:
            self._turns = list(turns)

    def next_turn(self, request: str) -> Json:
        """Use up the first turn that applies to a request, and return it."""
        with self._lock:
            for index, turn in enumerate(self._turns):
                if turn.get("match", "") in request:
                    return turn if turn.get("repeat") else self._turns.pop(index)
        return _EXHAUSTED


class _Handler(BaseHTTPRequestHandler):
    server: ScriptedModel

    def log_message(self, format: str, *args: object) -> None:
        """Requests are kept in `server.requests` instead."""

    def do_POST(self) -> None:
        raw = self.rfile.read(int(self.headers["Content-Length"])).decode()
        body = json.loads(raw)
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.requests.append({"path": self.path, "headers": headers, "body": body})
        endpoint = self.path.partition("?")[0].rpartition("/")[2]
        if endpoint == "count_tokens":
            self._send(200, json.dumps({"input_tokens": len(raw) // 4}))
        elif endpoint in ("messages", "responses", "search"):
            self._answer(self.server.next_turn(raw), endpoint, body)
        else:
            self._send_error({"status": 404})

    def _answer(self, turn: Json, endpoint: str, body: Json) -> None:
        time.sleep(turn.get("delay", 0))
        if turn.get("status"):
            self._send_error(turn)
        elif endpoint == "search":
            reply = {"output": "\n".join(turn["found"]), "results": _search_results(turn, "text_result")}
            self._send(200, json.dumps(reply))
        elif not body.get("stream"):
            self._send(200, json.dumps(_message(turn, body["model"])))
        elif endpoint == "responses":
            self._send_events(_response_events(turn, body["model"]))
        else:
            self._send_events(_message_events(turn, body["model"]))

    def _send_error(self, turn: Json) -> None:
        status = turn["status"]
        error = {"type": f"{_ERROR_TYPES.get(status, 'api')}_error", "message": f"scripted {status}"}
        error |= turn.get("error", {})
        self._send(status, json.dumps({"type": "error", "error": error}), turn.get("headers"))

    def _send_events(self, events: Iterator[Json]) -> None:
        text = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
        self._send(200, text, {"Content-Type": "text/event-stream"})

    def _send(self, status: int, text: str, extra_headers: Json | None = None) -> None:
        headers = {"Content-Type": "application/json", "Content-Length": len(text), **(extra_headers or {})}
        with suppress(ConnectionError):  # The CLI was stopped while it waited.
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(text.encode())


def _new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(12)}"


def _tool_calls(turn: Json) -> list[Json]:
    calls = turn.get("tool", [])
    return [calls] if isinstance(calls, dict) else list(calls)


def _usage(turn: Json) -> Json:
    return dict(zip(("input_tokens", "output_tokens"), turn.get("usage", (100, 10)), strict=True))


def _search_results(turn: Json, kind: str) -> list[Json]:
    return [{"type": kind, "url": url, "title": "A result"} for url in turn["found"]]


def _message(turn: Json, model: str) -> Json:
    """Return a turn as the Messages API's reply."""
    content: list[Json] = []
    if "found" in turn:
        results = _search_results(turn, "web_search_result")
        content.append({"type": "web_search_tool_result", "tool_use_id": _new_id("srvtoolu"), "content": results})
    if "text" in turn:
        content.append({"type": "text", "text": turn["text"]})
    content += [{"type": "tool_use", "id": _new_id("toolu"), "input": {}, **call} for call in _tool_calls(turn)]
    stop = turn.get("stop", "tool_use" if _tool_calls(turn) else "end_turn")
    head = {"id": _new_id("msg"), "type": "message", "role": "assistant", "model": model}
    return head | {"content": content, "stop_reason": stop, "usage": _usage(turn)}


def _message_events(turn: Json, model: str) -> Iterator[Json]:
    """Yield a turn as the Messages API's stream."""
    message = _message(turn, model)
    yield {"type": "message_start", "message": message | {"content": [], "stop_reason": None}}
    for index, block in enumerate(message["content"]):
        opening, delta = _split_block(block)
        yield {"type": "content_block_start", "index": index, "content_block": opening}
        if delta:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": message["stop_reason"]}, "usage": message["usage"]}
    yield {"type": "message_stop"}


def _split_block(block: Json) -> tuple[Json, Json | None]:
    """Return a content block as it opens in a stream, and the delta that completes it, if it needs one."""
    if block["type"] == "web_search_tool_result":
        return block, None
    if block["type"] == "text":
        return block | {"text": ""}, {"type": "text_delta", "text": block["text"]}
    return block | {"input": {}}, {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}


def _output_items(turn: Json) -> Iterator[Json]:
    """Yield a turn as the Responses API's output."""
    if "found" in turn:
        action = {"type": "search", "query": "news", "sources": _search_results(turn, "url")}
        yield {"type": "web_search_call", "id": _new_id("ws"), "status": "completed", "action": action}
    if "text" in turn:
        part = {"type": "output_text", "text": turn["text"], "annotations": []}
        yield {"type": "message", "id": _new_id("msg"), "role": "assistant", "content": [part]}
    for call in _tool_calls(turn):
        item = {"id": _new_id("fc"), "call_id": _new_id("call"), **call}
        if isinstance(call.get("input"), str):
            yield item | {"type": "custom_tool_call"}
        else:
            arguments = json.dumps(item.pop("input", {}))
            yield item | {"type": "function_call", "arguments": arguments}


def _response_events(turn: Json, model: str) -> Iterator[Json]:
    """Yield a turn as the Responses API's stream."""
    response = {"id": _new_id("resp"), "object": "response", "model": model}
    items = list(_output_items(turn))
    yield {"type": "response.created", "response": response | {"status": "in_progress"}}
    for index, item in enumerate(items):
        empty: Json = {"content": []} if item["type"] == "message" else {}
        yield {"type": "response.output_item.added", "output_index": index, "item": item | empty}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    usage = _usage(turn) | {"total_tokens": sum(_usage(turn).values())}
    yield {
        "type": "response.completed",
        "response": response | {"status": "completed", "output": items, "usage": usage},
    }
