import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace

import psutil
import pytest

from quietdesk.base.errors import DeskError, OutcomeUnknown, ToolError
from quietdesk.base.secrets import Secrets
from quietdesk.model.tools import VAULT_KEY, Server
from quietdesk.services.mcp.sign_in import connect
from quietdesk.services.mcp.tools import McpTools
from quietdesk.services.mcp.vault import Vault, new_secret
from rig.checkout import PROJECT
from rig.tracker import Tracker, browse, stdio_entry, stdio_state

pytestmark = pytest.mark.slow

RUNNER = PROJECT / "runner"

KEY = new_secret()
GET = ("mcp.linear.get_issue", {"id": "A-1"})
COMMENT = ("mcp.linear.save_comment", {"issueId": "A-1", "body": "Seen on Zoë's Mac too"})
TOOLS = {
    "mcp.linear.list_issues": True,
    "mcp.linear.get_issue": True,
    "mcp.linear.list_issue_labels": True,
    "mcp.linear.save_issue": False,
    "mcp.linear.save_comment": False,
    "mcp.linear.delete_comment": False,
}
both_protocols = pytest.mark.parametrize("tracker", [False, True], ids=["stateless", "handshake"], indirect=True)


@pytest.fixture
def tracker(request):
    with Tracker(handshake=getattr(request, "param", False)) as server:
        yield server


@pytest.fixture
def toolbox():
    with ExitStack() as stack:

        def make(server, vault=None, env=None, secrets=None, timeout=20):
            given = {**os.environ, **(env or {})}
            tools = McpTools(server, given, vault or Vault("", {}), secrets or Secrets(given), timeout)
            return stack.enter_context(closing(tools))

        yield make


def at(tracker):
    return Server("linear", url=tracker.url)


def keyed(tracker):
    return replace(at(tracker), headers={"Authorization": f"Bearer {tracker.api_key()}"})


def signed_in(tracker):
    """A vault as a later process finds it."""
    vault = Vault(KEY, {})
    connect(at(tracker), {}, vault, browse)
    return Vault(KEY, vault.changed)


def not_done(call, *args, match):
    with pytest.raises(ToolError, match=match) as caught:
        call(*args)
    assert not isinstance(caught.value, OutcomeUnknown)
    return str(caught.value)


def running(pids):
    time.sleep(0.05)
    return [
        each.pid for each in psutil.process_iter(["status"]) if each.pid in pids and each.info["status"] != "zombie"
    ]


def sealed(value="tokens", name="linear", key=KEY):
    vault = Vault(key, {})
    vault.put(name, "https://a.example", value)
    return vault.changed[name]


def refreshed(value):
    vault = Vault(KEY, {"linear": value})
    assert vault.swap("linear", "https://a.example", "tokens", "fresh", lasting=True)
    return vault.changed["linear"]


def test_a_sealed_value_opens_only_for_its_key_name_and_url():
    value = sealed()
    vault = Vault(KEY, {"linear": value, "other": value})
    assert vault.get("linear", "https://a.example") == "tokens"
    assert vault.get("linear", "https://b.example") is None
    assert vault.changed == {}
    not_done(vault.get, "other", "https://a.example", match="quietdesk connect other")
    for key, reason in [("", "is not set"), ("hunter2", "is not a valid key"), (new_secret(), "does not open")]:
        not_done(Vault(key, {"linear": value}).get, "linear", "https://a.example", match=f"{VAULT_KEY} {reason}")


def test_only_an_authentic_and_later_value_is_newer():
    first = sealed()
    second = refreshed(first)
    assert Vault(KEY, {"linear": first}).is_newer("linear", second)
    assert not Vault("", {"linear": first}).is_newer("linear", second)
    for candidate in (first, second, sealed(name="other"), sealed(key=new_secret()), sealed()[:-8], "é", ""):
        assert not Vault(KEY, {"linear": second}).is_newer("linear", candidate)


def test_a_late_refresh_does_not_replace_a_new_sign_in():
    old, new = sealed(), sealed()
    assert not Vault(KEY, {"linear": new}).is_newer("linear", refreshed(old))


def test_the_vault_and_commands_do_not_load_the_sdk():
    code = "import sys, quietdesk.services.mcp.vault, quietdesk.services.command.tools; print('mcp' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=RUNNER, text=True) == "False\n"


def test_a_stdio_server_serves_threads_with_no_runner_key_and_leaves_nothing(toolbox, tmp_path, capfd):
    entry = stdio_entry(tmp_path / "state.json")
    entry["env"] |= {"TEAM_KEY": "${LINEAR_KEY}", "REGION": "${REGION:-eu}"}
    tools = toolbox(Server("linear", **entry), env={"LINEAR_KEY": "made-up-1", "ANTHROPIC_API_KEY": "made-up-2"})
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda id: tools.call(GET[0], {"id": id}), ["A-1", "A-2"] * 4))
    assert [json.loads(reply)["id"] for reply in replies] == ["A-1", "A-2"] * 4
    assert {tool.name: tool.read_only for tool in tools.tools()} == TOOLS
    tools.call(*COMMENT)
    not_done(tools.call, GET[0], {"id": "A-9"}, match="A-9 not found")
    not_done(tools.call, "mcp.linear.drop_all", {}, match="has no tool drop_all")
    state = stdio_state(tmp_path / "state.json")
    assert state["writes"] == [["save_comment", COMMENT[1]]]
    assert (state["env"]["TEAM_KEY"], state["env"]["REGION"]) == ("made-up-1", "eu")
    assert not {"ANTHROPIC_API_KEY", "LINEAR_KEY"} & set(state["env"])
    assert len(running(state["pids"])) == 2
    tools.close()
    assert running(state["pids"]) == []
    assert capfd.readouterr() == ("", "")


def test_a_stdio_fault_is_explained_and_the_next_call_reconnects(toolbox, tmp_path):
    file, pids = tmp_path / "state.json", []
    tools = toolbox(Server("linear", **stdio_entry(file)))
    for fault, reason in [("dead", "out of memory"), ("huge", "longer than 4 MB")]:
        stdio_entry(file, fault)
        with pytest.raises(OutcomeUnknown, match=reason):
            tools.call(*COMMENT)
        pids += stdio_state(file)["pids"]
    tools.close()
    assert (len(stdio_state(file)["writes"]), len(set(pids)), running(pids)) == (2, 4, [])


def test_a_program_that_never_answers_is_ended(toolbox, tmp_path):
    tools = toolbox(Server("linear", "sh", ("-c", f"echo $$ > {tmp_path}/pid; exec sleep 60")), timeout=0.3)
    not_done(tools.call, *COMMENT, match=r"within 0\.3 seconds")
    tools.close()
    assert running([int((tmp_path / "pid").read_text())]) == []


@pytest.mark.parametrize(
    ("server", "reason"),
    [
        (Server("linear", "no-such-program"), "needs the program no-such-program"),
        (Server("linear", "sh", ("-c", "echo bad key ${A_KEY} >&2"), {}), r"bad key \[A_KEY redacted\]"),
        (Server("linear", "sh", env={"KEY": "${UNSET}"}), "needs UNSET"),
        (Server("linear", "sh", env={"KEY": "${EMPTY}"}), "needs EMPTY"),
        (Server("linear", url="linear"), "not a web address"),
    ],
)
def test_a_server_that_cannot_start_says_why(toolbox, server, reason):
    not_done(toolbox(server, env={"A_KEY": "made-up-key", "EMPTY": ""}).call, *COMMENT, match=reason)


def test_a_key_in_a_header_needs_no_vault(toolbox, tracker):
    server = replace(at(tracker), headers={"Authorization": "Bearer ${LINEAR_KEY}"})
    toolbox(server, env={"LINEAR_KEY": tracker.api_key() + "\n"}).call(*COMMENT)
    assert tracker.writes == [("save_comment", COMMENT[1])]
    not_done(toolbox(server, env={"LINEAR_KEY": "wrong"}).call, *COMMENT, match="refused its key")
    assert "first" not in not_done(toolbox(server, env={"LINEAR_KEY": "first\nhalf"}).tools, match="headers")


@both_protocols
def test_a_lost_reply_is_unknown_and_never_sent_again(toolbox, tracker):
    tools = toolbox(keyed(tracker))
    faults = {"huge": "longer than 4 MB", "dead": "no usable answer", "gateway": "502"}
    for sent, (fault, reason) in enumerate(faults.items(), 1):
        tools.tools()
        tracker.fail_next(fault)
        with pytest.raises(OutcomeUnknown, match=reason):
            tools.call(*COMMENT)
        assert len(json.loads(tools.call(*GET))["comments"]) == len(tracker.writes) == sent


def test_a_slow_call_times_out_without_holding_up_others(toolbox, tracker):
    tools = toolbox(keyed(tracker), timeout=1.5)
    tools.tools()
    tracker.fail_next("slow")
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(tools.call, *COMMENT)
        while not (tracker.writes or slow.done()):
            time.sleep(0.01)
        assert "Safari" in tools.call(*GET)
        assert not slow.done()
        with pytest.raises(OutcomeUnknown, match=r"within 1\.5 seconds"):
            slow.result(3)
    assert len(json.loads(tools.call(*GET))["comments"]) == 1


def test_a_server_that_is_down_certainly_did_nothing(toolbox):
    with Tracker() as tracker:
        tools = toolbox(keyed(tracker))
        tools.tools()
    not_done(tools.call, *COMMENT, match="could not be reached")
    not_done(tools.tools, match="could not be reached")


@both_protocols
def test_a_sign_in_serves_a_later_process(toolbox, tracker):
    vault = Vault(KEY, {})
    assert {tool.name: tool.read_only for tool in connect(at(tracker), {}, vault, browse)} == TOOLS
    later = Vault(KEY, vault.changed)
    toolbox(at(tracker), later).call(*COMMENT)
    assert (tracker.writes, tracker.refreshes, later.changed) == ([("save_comment", COMMENT[1])], 0, {})


@both_protocols
def test_threads_and_toolboxes_refresh_once_and_every_token_is_a_secret(toolbox, tracker):
    vault, secrets = signed_in(tracker), Secrets({})
    boxes = [toolbox(at(tracker), vault, secrets=secrets) for _ in range(2)]
    boxes[0].tools()
    tracker.expire_tokens()
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda tools: tools.call(*COMMENT), boxes * 3))
    assert (tracker.refreshes, len(tracker.writes)) == (1, 6)
    assert [secrets.found_in(token.encode()) for token in tracker.grants.issued] == ["linear sign-in"] * 4


def test_a_fresh_process_knows_the_expiry_and_hands_on_the_rotated_token(toolbox, tracker):
    tracker.grants.lifetime = 2
    vault = Vault(KEY, {})
    connect(at(tracker), {}, vault, browse)
    tracker.grants.lifetime = 3600
    time.sleep(1)
    refreshes, rejections = tracker.refreshes, tracker.rejections
    code = """if True:
        import json, sys
        from quietdesk.model.tools import Server
        from quietdesk.base.secrets import Secrets
        from quietdesk.services.mcp.tools import McpTools
        from quietdesk.services.mcp.vault import Vault
        url, key, sealed = json.load(sys.stdin)
        vault = Vault(key, sealed)
        tools = McpTools(Server("linear", url=url), {}, vault, Secrets({}))
        tools.tools()
        tools.close()
        print(vault.changed["linear"])
    """
    given = json.dumps([tracker.url, KEY, vault.changed])
    handed = subprocess.check_output([sys.executable, "-c", code], cwd=RUNNER, input=given, text=True).strip()
    assert (tracker.refreshes, tracker.rejections) == (refreshes + 1, rejections)
    assert vault.is_newer("linear", handed)
    tracker.expire_tokens()
    assert "Safari" in toolbox(at(tracker), Vault(KEY, {"linear": handed})).call(*GET)


def test_a_refresh_that_outlasts_its_call_is_kept(toolbox, tracker):
    vault = signed_in(tracker)
    tracker.expire_tokens()
    tracker.grants.refresh_delay = 1
    tools = toolbox(at(tracker), vault, timeout=0.8)
    not_done(tools.call, *COMMENT, match="did not reply")
    tools.close()
    toolbox(at(tracker), Vault(KEY, vault.changed)).tools()
    assert (tracker.refreshes, tracker.writes) == (1, [])


def test_a_missing_or_lapsed_sign_in_asks_for_connect_and_changes_nothing(toolbox, tracker):
    not_done(toolbox(at(tracker)).tools, match="quietdesk connect linear")
    assert tracker.grants.clients == {}
    vault = signed_in(tracker)
    tools = toolbox(at(tracker), vault)
    tools.tools()
    tracker.revoke()
    for _ in range(2):
        not_done(tools.call, *COMMENT, match="quietdesk connect linear")
    assert (tracker.writes, vault.changed, len(tracker.grants.clients)) == ([], {}, 1)
    connect(at(tracker), {}, vault, browse)
    assert "Safari" in tools.call(*GET)


def test_a_sign_in_that_fails_says_why_and_stores_nothing(tracker):
    vault, shown = Vault(KEY, {}), []
    with pytest.raises(DeskError, match=f"{VAULT_KEY} is not set"):
        connect(at(tracker), {}, Vault("", {}), shown.append)
    with pytest.raises(DeskError, match="needs no sign-in"):
        connect(keyed(tracker), {}, vault, shown.append)
    assert shown == []
    with pytest.raises(DeskError, match="not finished within"):
        connect(at(tracker), {}, vault, shown.append, timeout=0.5)
    tracker.grants.consents = False
    with pytest.raises(DeskError, match="was declined"):
        connect(at(tracker), {}, vault, browse)
    assert vault.changed == {}


@pytest.mark.parametrize(("cursors", "strict"), [(("", None), True), (("4", ""), True), (("4", ""), False)])
def test_an_empty_cursor_is_followed_and_does_no_harm_where_it_meant_the_end(tracker, toolbox, cursors, strict):
    tracker.page_with(*cursors, strict=strict)
    assert [tool.name for tool in toolbox(keyed(tracker)).tools()] == list(TOOLS)
