"""The owner's own clone: where it is, what it points at, and its files as they stand on disk."""

import os
import stat
from collections.abc import Iterable
from pathlib import Path

from quietdesk.base.errors import DeskError
from quietdesk.base.files import EXECUTABLE, LINK, REGULAR
from quietdesk.base.git import BRANCH_PREFIX, GitError, git, succeeds

_BRANCH_SETTING = "quietdesk.branch"
_RUNNERS_BRANCHES = (BRANCH_PREFIX, "quietdesk-state", "quietdesk-started")


class Checkout:
    def __init__(self, folder: Path) -> None:
        try:
            found = git(folder, "rev-parse", "--path-format=absolute", "--show-toplevel", "--git-common-dir")
        except GitError as error:
            raise DeskError(
                f"{folder.absolute()} is not a desk ({error.message}).",
                "Name one with `quietdesk -C DIR`, or make one with `quietdesk init DIR`.",
            ) from None
        self.root, self.git_dir = map(Path, found.split("\n"))

    def origin(self) -> str | None:
        url = git(self.root, "config", "--get", "--default", "", "remote.origin.url")
        return (url if ":" in url else str(self.root / url)) if url else None

    def default_branch(self) -> str:
        """Return the branch that holds the desk. Whatever reaches it is approved, so a checkout must not change it."""
        branches = self._branches()
        owners = [name for name in branches if not name.startswith(_RUNNERS_BRANCHES)]
        recorded = git(self.root, "config", "--get", "--default", "", _BRANCH_SETTING)
        for name in (recorded, "main", "master"):
            if name in owners:
                return name
        if not branches:  # Nothing is committed yet.
            return self.current_branch()
        name = self._infer_default_branch(owners)
        # Another process may be writing the same setting, and the next call tries again.
        succeeds(self.root, "config", _BRANCH_SETTING, name)
        return name

    def _infer_default_branch(self, owners: list[str]) -> str:
        """Choose among the `owners` branches, none of which is main or master."""
        remote_head = git(self.root, "for-each-ref", "--format=%(symref:lstrip=3)", "refs/remotes/origin/HEAD")
        if remote_head in owners:
            return remote_head
        if len(owners) == 1:
            return owners[0]
        current = self.current_branch()
        if current in owners and not any(name.startswith(BRANCH_PREFIX) for name in self._branches("--merged=HEAD")):
            return current
        raise DeskError(
            "It is not clear which branch holds the desk, since none is named main or master.",
            f"Name it with `git config {_BRANCH_SETTING} NAME`.",
        )

    def _branches(self, *options: str) -> list[str]:
        return git(self.root, "for-each-ref", "--format=%(refname:lstrip=2)", *options, "refs/heads").splitlines()

    def current_branch(self) -> str:
        return git(self.root, "branch", "--show-current")

    def tip(self, branch: str) -> str:
        """Empty if there is no such branch."""
        return git(self.root, "for-each-ref", "--format=%(objectname)", f"refs/heads/{branch}")

    def uncommitted(self, *folders: str) -> list[str]:
        """The paths that are edited or new, in `folders` or else anywhere."""
        listed = git(self.root, "--no-optional-locks", "status", "--porcelain", "--no-renames", "-z", "--", *folders)
        return [entry[3:] for entry in listed.split("\0")[:-1]]


class WorkingTree:
    """Files on disk, committed or not. What git ignores, such as `.env`, is left out."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self.modes: dict[str, str] = {}
        listed = git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
        for path in listed.split("\0")[:-1]:
            if os.path.lexists(root / path):
                mode = (root / path).lstat().st_mode
                regular = EXECUTABLE if mode & stat.S_IXUSR else REGULAR
                self.modes[path] = regular if stat.S_ISREG(mode) else LINK

    def read(self, paths: Iterable[str]) -> dict[str, bytes]:
        return {path: (self._root / path).read_bytes() for path in paths if self.modes.get(path, LINK) != LINK}
