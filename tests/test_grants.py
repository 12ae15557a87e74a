"""What a bullet under Decide alone grants."""

import pytest

from quietdesk.desk import authority


@pytest.mark.parametrize(
    ("name", "granted"), [("web.fetch", True), ("web_fetch", True), ("web", False), ("web.*", False), ("web.f*", False)]
)
def test_a_fetch_is_granted_only_by_its_name(name: str, granted: bool) -> None:
    parsed = authority.parse("AUTHORITY.md", f"## Decide alone\n- `{name}`\n")
    assert parsed.decides_alone("web.fetch") is granted
