"""Files, folders and diffs, without what the desk's rules hide.

Files are read through git's own trees. The contents API follows a link without saying where to.
"""

import base64
import posixpath
import re
from collections.abc import Callable
from typing import Any

from quietdesk.base.errors import ToolError
from quietdesk.base.text import count, one_line
from quietdesk.ledger.branch import BRANCH as LEDGER
from quietdesk.model.tools import Arguments
from quietdesk.services.github.tools.api import RepositoryApi
from quietdesk.services.toolbox import excerpt

Forbidden = Callable[[str], str | None]
MAX_FILE = 5_000_000
_LINK = "120000"
_MOST_LINKS = 8
_MOST_COMPARED = 300
"""GitHub lists no more files than this in a comparison."""
_MOST_LISTED = 3000
"""Nor more than this of a pull request, and it gives no sign that there are others."""
_MOST_DIFF = 5_000_000
_LINK_PATCH = re.compile(r"@@ -(?:0,0|1) \+(?:0,0|1) @@\n(?:[-+].+\n\\ No newline.*\n?){1,2}")
_NOT_THE_LEDGER = f"The branch {LEDGER} is the runner's own state, and cannot be read."


def get_file(api: RepositoryApi, arguments: Arguments, forbidden: Forbidden | None) -> str:
    """`forbidden` is None outside the desk's own repository."""
    path = _inside(arguments.get("path", "").strip("/"))
    if path is None:
        raise ToolError("That path leads outside the repository.")
    if forbidden:
        root, forbidden = _desk_revision(api, arguments.get("ref"), forbidden)
    else:
        root, forbidden = arguments.get("ref") or api.get()["default_branch"], lambda path: None
    path, entry = _walk(api, root, path, forbidden)
    if entry["type"] == "tree":
        lines = [_line(api, path, child, forbidden) for child in _children(api, entry)]
        return excerpt("\n".join(filter(None, lines)) or "The folder is empty.", arguments)
    if entry["type"] == "commit":
        return f"{path} is a submodule, at commit {entry['sha']}."
    if entry["size"] > MAX_FILE:
        raise ToolError(f"{path} is larger than {MAX_FILE // 10**6} MB, which is too much to read.")
    text = _blob(api, entry)
    if "\0" in text:
        raise ToolError(f"{path} is not text.")
    return excerpt(text or "The file is empty.", arguments)


def get_diff(api: RepositoryApi, arguments: Arguments, forbidden: Forbidden | None) -> str:
    number = int(arguments["number"])
    if forbidden:
        pull = api.get("pulls", number)
        if LEDGER in (pull["head"]["ref"], pull["base"]["ref"]):
            raise ToolError(_NOT_THE_LEDGER)
    patches: list[str] = []
    hidden, page, more = 0, 0, True
    while more and sum(map(len, patches)) < _MOST_DIFF:
        page += 1
        changes, more = api.page("pulls", number, "files", per_page=100, page=page)
        shown = [change for change in changes if not (forbidden and any(map(forbidden, _paths(change))))]
        hidden += len(changes) - len(shown)
        patches += map(_patch, shown)
    notes = [f"[Left out by the desk's rules: {count(hidden, 'file')}.]"] if hidden else []
    notes += ["[The diff is too large; its last files are left out.]"] if more else []
    if hidden + len(patches) >= _MOST_LISTED:
        notes.append(f"[GitHub lists only the first {_MOST_LISTED:,} files; there may be more.]")
    return excerpt("\n\n".join(notes + patches) or "The pull request changes no file.", arguments)


def _desk_revision(api: RepositoryApi, branch: str | None, forbidden: Forbidden) -> tuple[str, Forbidden]:
    """Only a branch is taken, since a hash could name the ledger, a hidden folder, or a file under an old name."""
    if branch and branch.removeprefix("refs/").removeprefix("heads/") == LEDGER:
        raise ToolError(_NOT_THE_LEDGER)
    default = api.get()["default_branch"]
    base, head = (
        api.get("git", "ref", "heads", *name.split("/"))["object"]["sha"] for name in (default, branch or default)
    )
    aliases: dict[str, str] = {}
    # Either side may have renamed a hidden file. A copy of the ledger shares no history, and so fails to compare.
    for span in (f"{base}...{head}", f"{head}...{base}") if base != head else ():
        changes = api.get("compare", span, per_page=1)["files"]
        if len(changes) >= _MOST_COMPARED:
            raise ToolError(f"That branch is too far from {default} to be checked against the desk's rules.")
        for change in changes:
            if denial := next(filter(None, map(forbidden, _paths(change))), None):
                aliases |= dict.fromkeys((change["filename"], change.get("previous_filename", "")), denial)
    return head, lambda path: forbidden(path) or aliases.get(path)


def _walk(api: RepositoryApi, root: str, path: str, forbidden: Forbidden) -> tuple[str, Any]:
    """Where `path` ends after any links, and what is there. Every path on the way must be allowed."""
    for _ in range(_MOST_LINKS):
        if denial := path and forbidden(path):
            raise ToolError(denial)
        entry, here, rest = {"type": "tree", "mode": "", "sha": root}, "", path.split("/") if path else []
        while rest and entry["mode"] != _LINK:
            name = rest.pop(0)
            here = posixpath.join(here, name)
            found = [child for child in _children(api, entry) if child["path"] == name]
            if not found:
                raise ToolError(f"There is no {one_line(here)} in {api.repository}. Read its folder to see what is.")
            entry = found[0]
            if denial := _denial(here, entry, forbidden):
                raise ToolError(denial)
        if entry["mode"] != _LINK:
            return here, entry
        destination = _destination(here, _blob(api, entry))
        if destination is None:
            raise ToolError(f"{here} is a link that leads outside the repository.")
        path = posixpath.join(destination, *rest)
    raise ToolError("That path leads through too many links.")


def _line(api: RepositoryApi, folder: str, entry: Any, forbidden: Forbidden) -> str | None:
    path = posixpath.join(folder, entry["path"])
    if _denial(path, entry, forbidden):
        return None
    if entry["mode"] == _LINK:
        destination = _destination(path, _blob(api, entry))
        return None if destination and (forbidden(destination) or forbidden(f"{destination}/")) else f"{path} (link)"
    return {"tree": f"{path}/", "commit": f"{path} (submodule)"}.get(entry["type"]) or f"{path} ({entry['size']} bytes)"


def _denial(path: str, entry: Any, forbidden: Forbidden) -> str | None:
    return forbidden(path) or (forbidden(f"{path}/") if entry["type"] == "tree" else None)


def _children(api: RepositoryApi, entry: Any) -> list[Any]:
    return list(api.get("git", "trees", *entry["sha"].split("/"))["tree"]) if entry["type"] == "tree" else []


def _blob(api: RepositoryApi, entry: Any) -> str:
    return base64.b64decode(api.get("git", "blobs", entry["sha"])["content"]).decode(errors="replace")


def _inside(path: str) -> str | None:
    """In its plainest form, which is empty for the root. None if it is not inside the repository."""
    path = posixpath.normpath(path)
    return None if path.split("/")[0] in ("", "..") else "" if path == "." else path


def _destination(link: str, text: str) -> str | None:
    return _inside(posixpath.join(posixpath.dirname(link), text))


def _paths(change: Any) -> list[str]:
    """The paths that a changed file has, had, and points to. GitHub shows a link as one line with no line end."""
    paths = [change["filename"], change.get("previous_filename")]
    if _LINK_PATCH.fullmatch(patch := change.get("patch", "")):
        paths += [_destination(change["filename"], text) for text in re.findall(r"(?m)^[-+](.+)", patch)]
    return [path for path in paths if path]


def _patch(change: Any) -> str:
    origin = f" from {change['previous_filename']}" if "previous_filename" in change else ""
    absent = "" if origin and not change["changes"] else "(GitHub shows no text: it is binary, empty or too large.)"
    counts = f"+{change['additions']} -{change['deletions']}"
    return f"=== {change['filename']} ({change['status']}{origin}, {counts})\n{change.get('patch', absent)}".rstrip(
        "\n"
    )
