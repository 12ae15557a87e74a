"""Enabling a plugin in Hermes's config.yaml by inserting text, so that the owner's comments and layout stay."""

from typing import Any

import yaml

from quietdesk.base.errors import DeskError


def enabling(name: str, text: str, file: str) -> str:
    """`text` with `name` under plugins.enabled. It is refused unless loading it shows that one change and no other."""
    by_hand = f"It was left as it is. Run `hermes plugins enable {name}`, or list {name} under plugins.enabled."
    mark, text = ("\ufeff", text[1:]) if text.startswith("\ufeff") else ("", text)
    try:
        before = yaml.safe_load(text) or {}
        plugins = before.get("plugins") or {}
        enabled = plugins.get("enabled") or []
        if name in (plugins.get("disabled") or []):
            raise DeskError(f"{name} is under plugins.disabled, so Hermes would not load it.", "Remove it.", file=file)
        if isinstance(enabled, list) and name in enabled:
            return mark + text
        start, end, words = _edit(name, text)
        after = text[:start] + words.replace("\n", "\r\n" if "\r\n" in text else "\n") + text[end:]
        if yaml.safe_load(after) == before | {"plugins": plugins | {"enabled": [name, *enabled]}}:
            return mark + after
    except (yaml.YAMLError, AttributeError, TypeError, ValueError, RecursionError):
        pass  # Not YAML, or not the shape that Hermes reads.
    raise DeskError("The plugin cannot be enabled in this file safely.", by_hand, file=file)


def _edit(name: str, text: str) -> tuple[int, int, str]:
    """The span to replace, and what to put there."""
    plugins = _value(yaml.compose(text, yaml.SafeLoader), "plugins")
    if plugins is None:
        gap = "\n" if text and not text.endswith("\n") else ""
        return len(text), len(text), f"{gap}plugins:\n  enabled:\n    - {name}\n"
    enabled = _value(plugins, "enabled")
    node, item = (enabled, name) if enabled else (plugins, f"enabled: [{name}]")
    start = node.start_mark.index
    if isinstance(node, yaml.ScalarNode):
        gap = " " if text[start - 1] == ":" else ""
        return start, node.end_mark.index, f"{gap}[{item}]" if enabled else f"{gap}{{{item}}}"
    if node.flow_style:
        return start + 1, start + 1, f"{item}, " if node.value else item
    return start, start, f"{'- ' if enabled else ''}{item}\n{' ' * node.start_mark.column}"


def _value(mapping: Any, key: str) -> Any:
    pairs = mapping.value if isinstance(mapping, yaml.MappingNode) else []
    return next((value for name, value in reversed(pairs) if name.value == key), None)
