"""What a patch may hold. Work asks while it makes one; deliver, which trusts nothing, asks again."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from datetime import UTC, datetime

from quietdesk.base.errors import ToolError
from quietdesk.base.files import EXECUTABLE, REGULAR
from quietdesk.base.git import GitError
from quietdesk.base.git.mirror import Mirror
from quietdesk.base.text import code, printable
from quietdesk.rules.protected_paths import fold_path

Forbidden = Callable[[str], str | None]
"""Returns why a path may not be changed, or None if it may."""
MAX_PATCH = 36_000
"""Characters. With the title, the body and JSON's escapes, that stays near an action's own limit."""
MAX_FILES = 50
MAX_FILE = 1_000_000
_ABSENT = "000000"
# Each of these changes a file without showing its lines to whoever reads the patch.
_OPAQUE = re.compile(r"^(?:GIT binary patch|Binary files |Files |rename |copy )", re.MULTILINE)


def check_path(path: str, forbidden: Forbidden) -> None:
    """Raise ToolError for a path that a pull request may not change."""
    parts = fold_path(path).split("/")
    if not all(parts) or "\\" in path or not path.isprintable() or len(path.encode()) > 1024:
        raise ToolError(f"{code(path)} is not a plain path inside the repository.")
    if any(part.startswith((".git", "git~")) for part in parts):
        raise ToolError(f"{code(path)} belongs to git or GitHub, so a pull request may not change it.")
    if reason := forbidden(path):
        raise ToolError(f"{code(path)} may not be changed. {reason}")


def check_text(path: str, content: bytes) -> None:
    """Raise ToolError for content that is too large, or is not plain text."""
    if len(content) > MAX_FILE:
        raise ToolError(f"{code(path)} is larger than {MAX_FILE // 10**6} MB.")
    text = content.decode(errors="surrogateescape").replace("\r", "")
    if printable(text) != text:
        raise ToolError(f"{code(path)} is not plain UTF-8 text, and only that can be proposed.")


def make(mirror: Mirror, base: str, changes: Mapping[str, bytes | None], executable: Collection[str]) -> str:
    """Return the patch that makes `changes` to the commit `base`. None deletes a path."""
    head = mirror.commit(base, changes, "The run's changes", datetime.now(UTC), executable)
    options = ("-p", "--text", "--no-renames", "--no-ext-diff", "--no-textconv")
    return mirror.git("-c", "core.quotePath=false", "diff-tree", *options, base, head) + "\n"


def apply(mirror: Mirror, base: str, patch: str, forbidden: Forbidden) -> str:
    """Apply `patch` to the commit `base` and return the tree. Raises ToolError for what a patch may not hold.

    It is the tree that is checked, so no second reading of the patch can differ.
    """
    if len(patch) > MAX_PATCH:
        raise ToolError(f"The patch is longer than {MAX_PATCH:,} characters. Propose a smaller change.")
    if _OPAQUE.search(patch):
        raise ToolError("The patch renames, copies or holds a binary file. It must show every line that it changes.")
    mirror.git("read-tree", base)
    try:
        mirror.git("apply", "--cached", "--whitespace=nowarn", "-", stdin=patch.encode())
    except GitError as error:
        raise ToolError(f"The patch does not apply to {base[:12]}: {error.message}") from None
    tree = mirror.git("write-tree", "--missing-ok")
    _check_changes(mirror, base, tree, forbidden)
    return tree


def _check_changes(mirror: Mirror, base: str, tree: str, forbidden: Forbidden) -> None:
    changed = list(_changed(mirror, base, tree))
    if not 0 < len(changed) <= MAX_FILES:
        raise ToolError(f"A patch must change between 1 and {MAX_FILES} files.")
    for path, old_mode, new_mode, blob in changed:
        check_path(path, forbidden)
        if not {old_mode, new_mode} <= {REGULAR, EXECUTABLE, _ABSENT}:
            raise ToolError(f"{code(path)} is a link or a submodule, and only regular files can be proposed.")
        if new_mode != _ABSENT:
            check_text(path, mirror.git("cat-file", "blob", blob).encode(errors="surrogateescape"))


def _changed(mirror: Mirror, base: str, tree: str) -> Iterator[tuple[str, str, str, str]]:
    """Yield each changed path, with its old mode, its new mode and its new blob."""
    fields = mirror.git("diff-tree", "-r", "--raw", "-z", "--no-renames", base, tree).split("\0")[:-1]
    for metadata, path in zip(fields[::2], fields[1::2], strict=True):
        old_mode, new_mode, _, blob, _ = metadata.removeprefix(":").split()
        yield path, old_mode, new_mode, blob
