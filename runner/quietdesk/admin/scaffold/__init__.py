"""Makes a new desk: the same files that "Use this template" gives, less the project's tests and checks."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from quietdesk.admin.scaffold.manifest import LAUNCHER, desk_files
from quietdesk.admin.scaffold.owner import OwnerProfile, personalise
from quietdesk.base.errors import DeskError
from quietdesk.base.git import git, identity_options
from quietdesk.base.schedule import zone
from quietdesk.desk.settings import BACKENDS

__all__ = ["BACKENDS", "OwnerProfile", "create", "require_empty"]


def create(directory: Path, owner: OwnerProfile) -> None:
    """Write a desk with one commit on `main`. After any failure, `directory` is as it was."""
    owner = replace(owner, timezone=zone(owner.timezone).key)
    if owner.backend not in BACKENDS:
        raise DeskError(f'There is no backend "{owner.backend}".', f"Choose {' or '.join(BACKENDS)}.")
    require_empty(directory)
    try:
        files = personalise(desk_files(), owner)
    except FileNotFoundError as error:
        raise DeskError(
            f"A new desk needs a copy of {error.filename}, which is missing.",
            "Restore it, or run this from a fresh copy of Quietdesk.",
        ) from error
    try:
        with _undone_on_failure(directory.resolve()) as folder:
            _write(folder, files)
            _commit(folder)
    except OSError as error:
        raise _unusable_folder(directory, error) from error


def require_empty(directory: Path) -> None:
    """Raise DeskError unless `directory` is empty or does not exist."""
    try:
        is_in_use = directory.exists() and any(directory.iterdir())
    except OSError as error:
        raise _unusable_folder(directory, error) from error
    if is_in_use:
        raise DeskError(f"{directory} is not empty.", "Name a new or empty folder for the desk.")


def _unusable_folder(directory: Path, error: OSError) -> DeskError:
    return DeskError(f"Cannot make a desk in {directory}: {error.strerror}.", "Name another folder.")


@contextmanager
def _undone_on_failure(folder: Path) -> Iterator[Path]:
    """Make `folder` if need be, and on any failure remove all that was made.

    An existing folder is filled in place, and not replaced: it may be a shell's current one.
    """
    new_folders = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    try:
        yield folder
    except BaseException:
        for path in list(folder.iterdir()):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()
        for path in new_folders:
            path.rmdir()
        raise


def _write(folder: Path, files: dict[str, bytes]) -> None:
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    (folder / LAUNCHER).chmod(0o755)


def _commit(folder: Path) -> None:
    git(folder, "init", "--quiet", "--initial-branch=main")
    # The owner's global ignore rules must not thin out the desk.
    git(folder, "add", "--all", "--force")
    # The workflow runs the launcher, and some file systems do not keep the bit.
    git(folder, "update-index", "--chmod=+x", LAUNCHER)
    git(folder, *identity_options(folder), "commit", "--quiet", "--no-verify", "--message", "Set up the desk")
