"""The text and the files of a `rich_message`, which is a tree of blocks and has no `text` of its own."""

from collections.abc import Iterator
from textwrap import indent
from typing import Any

from quietdesk.services.telegram.api import Json

_MEDIA = ("photo", "video", "animation", "audio", "voice_note", "document")
"""Each of these blocks holds its file in a field of the same name."""
_TARGETS = ("url", "email_address", "phone_number")


def text(blocks: list[Json], gap: str = "\n\n") -> str:
    """Return the blocks as Markdown, with only the marks that carry meaning."""
    return gap.join(filter(None, map(_block, blocks)))


def files(blocks: list[Json]) -> Iterator[tuple[str, Any]]:
    """Yield the type and the file of each media block, however deep it lies."""
    for block in blocks:
        kind = block.get("type", "")
        if kind in _MEDIA and block.get(kind):
            yield kind, block[kind]
        yield from files(block.get("blocks", []))
        yield from files(block.get("items", []))


def _block(block: Json) -> str:
    lines = [_inline(block.get("summary")), _content(block), _inline(block.get("caption")), _credit(block)]
    return "\n".join(filter(None, lines))


def _content(block: Json) -> str:
    """Return the body of a block, without its summary, caption or credit."""
    kind = block.get("type", "")
    if kind in _MEDIA:
        article = "an" if kind.startswith("a") else "a"
        return f"[{article} {kind.replace('_', ' ')}]"
    match kind:
        case "list":
            return "\n".join(map(_list_item, block.get("items", [])))
        case "table":
            return "\n".join(map(_row, block.get("cells", [])))
        case "buttons":
            return _row(block.get("buttons", []))
        case "map":
            place = block.get("location", {})
            return f"[a map] {place.get('latitude')} {place.get('longitude')}"
        case "divider":
            return "---"
        case "anchor":
            return ""
    return _prose(kind, block)


def _prose(kind: str, block: Json) -> str:
    """Return the body of a block that holds words or other blocks, or is of an unknown kind."""
    inner = text(block["blocks"]) if "blocks" in block else _inline(block)
    match kind:
        case "heading":
            return f"{'#' * block.get('size', 1)} {inner}"
        case "pre":
            return f"```{block.get('language', '')}\n{inner}\n```"
        case "blockquote" | "expandable_blockquote" | "pullquote":
            return indent(inner, "> ")
    if inner or "text" in block or "blocks" in block:
        return inner
    return f"[{kind}: cannot be read here]"


def _row(cells: list[Any]) -> str:
    return " | ".join(map(_inline, cells))


def _list_item(item: Json) -> str:
    label = item.get("label") or "•"
    if item.get("has_checkbox"):
        label += " [x]" if item.get("is_checked") else " [ ]"
    content = indent(text(item.get("blocks", []), "\n"), "    ").lstrip()
    return f"{label} {content}"


def _credit(block: Json) -> str:
    """Return the line that credits the author of a block or of its caption, if it has one."""
    credit = block.get("credit")
    caption = block.get("caption")
    if not credit and isinstance(caption, dict):
        credit = caption.get("credit")
    name = _inline(credit)
    return f"— {name}" if name else ""


def _inline(node: Any) -> str:
    """Return the words of a RichText: a string, a list, or an object around more of them."""
    if isinstance(node, list):
        return "".join(map(_inline, node))
    if not isinstance(node, dict):
        return node or ""
    words = _inline(node.get("text") or node.get("button") or node.get("expression") or node.get("alternative_text"))
    if node.get("type") == "strikethrough":
        return f"~~{words}~~"
    target = next((node[name] for name in _TARGETS if name in node), words)
    return words if target == words else f"{words} ({target})"
