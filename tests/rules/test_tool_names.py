"""The names of tools, as rules know them."""

from quietdesk.rules.matching import tool_names
from quietdesk.services import table


def test_rules_know_every_system_of_the_services_table():
    assert set(tool_names.NAMESPACES) == {*table.BUILT_IN_TOOLS, "cli"}, "Add the new system to NAMESPACES."
