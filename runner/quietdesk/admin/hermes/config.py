"""Enabling a plugin in Hermes's config.yaml by inserting text, so that the owner's comments and layout stay."""

from typing import Any

import yaml

from quietdesk.base.errors import DeskError

_BOM = "\ufeff"


def with_plugin_enabled(name: str, text: str, file: str) -> str:
    """Return `text` with `name` under plugins.enabled. Raises DeskError if that cannot be done safely."""
    bom = _BOM if text.startswith(_BOM) else ""
    try:
        edited = _enable(name, text.removeprefix(_BOM), file)
    except (yaml.YAMLError, AttributeError, TypeError, ValueError, RecursionError):
        edited = None  # Not YAML, or not the shape that Hermes reads.
    if edited is None:
        fix = f"It was left as it is. Run `hermes plugins enable {name}`, or list {name} under plugins.enabled."
        raise DeskError("The plugin cannot be enabled in this file safely.", fix, file=file)
    return bom + edited


def _enable(name: str, text: str, file: str) -> str | None:
    """Return the edited text, or None unless loading it shows that one change and no other."""
    before = yaml.safe_load(text) or {}
    plugins = before.get("plugins") or {}
    enabled = plugins.get("enabled") or []
    if name in (plugins.get("disabled") or []):
        raise DeskError(f"{name} is under plugins.disabled, so Hermes would not load it.", "Remove it.", file=file)
    if isinstance(enabled, list) and name in enabled:
        return text
    start, end, insertion = _plan_edit(name, text)
    if "\r\n" in text:
        insertion = insertion.replace("\n", "\r\n")
    edited = text[:start] + insertion + text[end:]
    expected = before | {"plugins": plugins | {"enabled": [name, *enabled]}}
    return edited if yaml.safe_load(edited) == expected else None


def _plan_edit(name: str, text: str) -> tuple[int, int, str]:
    """Return the start and end of the span to replace, and what to put there."""
    plugins = _child(yaml.compose(text, yaml.SafeLoader), "plugins")
    if plugins is None:
        line_break = "\n" if text and not text.endswith("\n") else ""
        return len(text), len(text), f"{line_break}plugins:\n  enabled:\n    - {name}\n"
    enabled = _child(plugins, "enabled")
    if enabled is None:
        entry = f"enabled: [{name}]"
        return _prepend(text, plugins, alone=f"{{{entry}}}", in_flow=entry, in_block=entry)
    return _prepend(text, enabled, alone=f"[{name}]", in_flow=name, in_block=f"- {name}")


def _prepend(text: str, node: Any, *, alone: str, in_flow: str, in_block: str) -> tuple[int, int, str]:
    """Return the edit that puts an entry first in a list or a mapping, in the style in which `node` is written.

    `alone` is a whole collection with that one entry, for a node that is empty or null.
    """
    start = node.start_mark.index
    if isinstance(node, yaml.ScalarNode):
        space = " " if text[start - 1] == ":" else ""
        return start, node.end_mark.index, space + alone
    if node.flow_style:
        comma = ", " if node.value else ""
        return start + 1, start + 1, in_flow + comma
    indent = " " * node.start_mark.column
    return start, start, f"{in_block}\n{indent}"


def _child(node: Any, key: str) -> Any:
    """Return the node under `key` in a mapping, or None. Of a repeated key the last counts, as when it is loaded."""
    if not isinstance(node, yaml.MappingNode):
        return None
    for key_node, value_node in reversed(node.value):
        if key_node.value == key:
            return value_node
    return None
