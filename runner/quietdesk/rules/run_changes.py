"""Whether the changes that a run made to files may be kept.

This is apart from `protected_paths` because the gate imports that, and must not load the bundle's models.
"""

from collections.abc import Callable, Collection, Sequence

from quietdesk.base.text import code
from quietdesk.model.bundle import MAX_CHANGES, Change
from quietdesk.rules.protected_paths import fold_path, why_protected


def objection(
    changes: Sequence[Change], existing: Collection[str], role_folder: str, secret_in: Callable[[bytes], str | None]
) -> str | None:
    """Return why none of `changes`, made to a desk with the `existing` paths, may be kept, or None if they may."""
    if not changes:
        return None
    if sum(len(change.content or b"") for change in changes) > MAX_CHANGES:
        return f"The run's changes come to more than {MAX_CHANGES // 10**6} MB."
    for change in changes:
        if why := why_protected(change.path, role_folder):
            return f"The run changed {code(change.path)}, which {why}."
        if name := secret_in(change.path.encode() + b"\0" + (change.content or b"")):
            return f"The run wrote the secret {name} into {code(change.path)}."
    return _hidden_replacement(changes, existing)


def _hidden_replacement(changes: Sequence[Change], existing: Collection[str]) -> str | None:
    """Object to a new file that takes the place of another, or of a folder, and so would remove it unseen."""
    changed = {change.path for change in changes}
    paths_by_folded = {fold_path(path): path for path in existing if path not in changed}
    for change in changes:
        if change.content is None:
            continue
        new = fold_path(change.path)
        for old, path in paths_by_folded.items():
            if f"{old}/".startswith(f"{new}/") or new.startswith(f"{old}/"):
                return f"The run wrote {code(change.path)}, which would take the place of {code(path)}."
        paths_by_folded[new] = change.path
    return None
