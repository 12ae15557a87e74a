"""The broker, as a command in the sandbox would find it."""

import json
import socket
import time
from contextlib import closing

import httpx
import pytest

from quietdesk.backends.base import Upstream
from quietdesk.base.secrets import Secrets
from quietdesk.model.bundle import Usage
from quietdesk.work import broker
from quietdesk.work.broker.meter import Meter
from quietdesk.work.broker.model_proxy import ModelProxy
from quietdesk.work.broker.session import Session

KEY = "made-up-model-key"
HELLO = {"model": "claude-sonnet-5", "messages": []}


@pytest.fixture
def client(model, tmp_path):
    meter, session = Meter({}), Session(None, tmp_path, tmp_path)
    upstream = Upstream("messages", f"{model.url}/v1", "ANTHROPIC_API_KEY", KEY)
    with (
        closing(ModelProxy(upstream, meter, Secrets({"A_KEY": KEY}), tools=True, search=False)) as proxy,
        broker.serving(session, proxy, None) as server,
    ):
        url = f"http://127.0.0.1:{server.server_address[1]}"
        with httpx.Client(base_url=url, headers={"x-api-key": server.token}) as client:
            client.post("/gate", json={"hook_event_name": "SessionStart"})
            client.meter = meter
            yield client


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1/files", HELLO),
        ("/v1/messages/batches", HELLO),
        ("/v1/messages", HELLO | {"mcp_servers": [{"url": "https://example.org"}]}),
        ("/v1/messages", HELLO | {"tools": [{"type": "web_fetch_20250910"}]}),
        ("/v1/messages", HELLO | {"input": [{"type": "additional_tools", "tools": [{"type": "mcp"}]}]}),
        (
            "/v1/messages",
            HELLO | {"messages": [{"content": [{"source": {"type": "url", "url": "https://example.org"}}]}]},
        ),
        ("/v1/messages", HELLO | {"input": [{"content": [{"image_url": "https://example.org"}]}]}),
        ("/v1/messages", [HELLO]),
    ],
)
def test_only_plain_model_requests_pass(client, model, path, body):
    assert client.post(path, json=body).is_client_error
    assert model.requests == []


def test_a_request_needs_the_runs_token_and_a_sane_length(client, model):
    assert client.post("/v1/messages", json=HELLO, headers={"x-api-key": "guess"}).status_code == 401
    with socket.create_connection((client.base_url.host, client.base_url.port)) as raw:
        raw.sendall(b"POST /mcp HTTP/1.0\r\nContent-Length: 9000000000\r\n\r\n")
        assert b" 413 " in raw.recv(100)
    assert model.requests == []


def test_a_key_that_the_provider_quotes_back_does_not_enter_the_sandbox(client, model):
    model.script([{"status": 401, "error": {"message": f"Incorrect key {KEY}"}}])
    assert "Incorrect key [A_KEY redacted]" in client.post("/v1/messages", json=HELLO).text


def test_hanging_up_early_is_still_metered(client, model):
    model.script([{"text": "x" * 500_000, "usage": [1_000_000, 100_000], "delay": 0.3}])
    with pytest.raises(httpx.ReadTimeout):
        client.post("/v1/messages", json=HELLO | {"stream": True}, timeout=0.1)
    deadline = time.monotonic() + 20
    while not client.meter.usage.cost and time.monotonic() < deadline:
        time.sleep(0.05)
    assert client.meter.usage.cost == 3


@pytest.mark.parametrize(
    ("name", "usage", "expected"),
    [
        (
            "claude-sonnet-5",
            {"input_tokens": 100, "cache_read_input_tokens": 1000, "cache_creation_input_tokens": 400},
            (1500, 1400),
        ),
        ("gpt-6-sol", {"input_tokens": 1100, "input_tokens_details": {"cached_tokens": 1000}}, (1100, 400)),
        (
            "claude-sonnet-5",
            {"cache_creation_input_tokens": 400, "cache_creation": {"ephemeral_1h_input_tokens": 400}},
            (400, 1600),
        ),
        ("claude-sonnet-5", {"input_tokens": 100, "server_tool_use": {"web_search_requests": 2}}, (100, 20_200)),
        ("unheard-of", {"input_tokens": 100}, (100, 1000)),
    ],
)
def test_cached_tokens_are_priced_in_each_providers_way(name, usage, expected):
    meter = Meter({})
    with meter.request(name, "{}") as request:
        request.reply.extend(json.dumps({"usage": usage}).encode())
    assert meter.usage == Usage(input_tokens=expected[0], cost=expected[1] / 10**6)
