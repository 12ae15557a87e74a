"""mcp.json, in the cases where it is read by the same rules as SENSORS.json."""

import json

import pytest

from quietdesk.base.errors import DeskError
from quietdesk.desk import mcp_servers


def test_a_number_too_long_to_read_is_an_error_in_the_file():
    with pytest.raises(DeskError, match=r"mcp\.json:1: A value is too long"):
        mcp_servers.parse('{"mcpServers": {"a": {"command": "x", "args": [%s]}}}' % ("1" * 5000))


def test_a_variable_is_required_if_any_use_of_it_has_no_default():
    entry = {"command": "sh", "args": ["${KEY}", "${KEY:-none}", "${PORT:-80}", "${0%/*}"]}
    server = mcp_servers.parse(json.dumps({"mcpServers": {"a": entry}})).usable["a"]
    assert mcp_servers.variables(server) == {"KEY": True, "PORT": False}
