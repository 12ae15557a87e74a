"""The form of every list in a prompt."""

from quietdesk.base.text import abridged

_MOST_LISTED = 100


def bullet_list(heading: str, items: list[str]) -> list[str]:
    """Return one block with `items` under `heading`, or no block if there are no items."""
    if not items:
        return []
    bullets = [f"- {item}" for item in abridged(items, _MOST_LISTED)]
    return ["\n".join([heading, "", *bullets])]
