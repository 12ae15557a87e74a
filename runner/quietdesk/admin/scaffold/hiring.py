"""Puts a coworker into the working tree, always in dry-run."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from quietdesk.admin.scaffold.coworker_files import TEMPLATES, Files, template
from quietdesk.base.errors import DeskError
from quietdesk.rules import authority

_RESERVED_NAMES = ("assistant", "owner")
_MAX_NAME = 40


@dataclass(frozen=True)
class NewCoworker:
    root: Path
    name: str
    files: Files
    """What there is to start from: the switched-off folder, a template, or nothing."""
    exists: bool
    """Whether the desk already has the coworker, switched off."""

    @property
    def folder(self) -> str:
        return f"coworkers/{self.name}"

    def is_as_shipped(self, *names: str) -> bool:
        """Return whether these files are still a template's, so that answers can go in without costing an edit."""
        for shipped in map(template, TEMPLATES):
            if all(self.files.get(name) == shipped.get(name) for name in names):
                return True
        return False


def prepare(root: Path, name: str, like: str | None) -> NewCoworker:
    """Return the coworker to be hired. All that can be refused is refused here, before any question is asked."""
    _require_valid_name(name)
    template_files = {}
    if like or name in TEMPLATES:
        template_files = template(like or name)
    folder = root / "coworkers" / name
    is_empty = folder.is_dir() and not any(folder.iterdir())
    if is_empty or not folder.exists():
        return NewCoworker(root, name, template_files, exists=False)
    if like not in (None, name):
        raise DeskError(f"coworkers/{name} is already there.", "Choose another name, or leave out --like.")
    files = _read(folder)
    authority_file = _authority_file(files)
    mode = authority.parse(f"coworkers/{name}/{authority_file}", files.get(authority_file, "")).mode
    if mode != "off":
        fix = f"Edit the files in coworkers/{name}/, or choose another name."
        raise DeskError(f"{name} already works here, in {mode} mode.", fix)
    return NewCoworker(root, name, files, exists=True)


def write(coworker: NewCoworker, files: Files) -> None:
    """Write the files that differ. The mode goes last, so that a failure leaves nobody half hired."""
    folder = coworker.root / coworker.folder
    authority_file = _authority_file(files)
    on_disk = coworker.files if coworker.exists else {}
    changed = {name: text for name, text in files.items() if name != authority_file and text != on_disk.get(name)}
    changed[authority_file] = _in_dry_run(authority_file, files[authority_file])
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in changed.items():
            # A terminal in another encoding can deliver characters that UTF-8 cannot hold.
            (folder / name).write_bytes(text.encode(errors="replace"))
    except OSError as error:
        if not coworker.exists:
            shutil.rmtree(folder, ignore_errors=True)
        raise DeskError(f"Cannot write {coworker.folder}: {error.strerror}.") from error


def _require_valid_name(name: str) -> None:
    refusal = f'A coworker cannot be named "{name}".'
    if name in _RESERVED_NAMES:
        raise DeskError(refusal, "That name is taken.")
    if len(name) > _MAX_NAME or not re.fullmatch(r"[a-z][a-z0-9]*(?:-[a-z0-9]+)*", name):
        raise DeskError(
            refusal, f'Use up to {_MAX_NAME} lower-case letters, digits and hyphens, as in "release-notes".'
        )


def _read(folder: Path) -> dict[str, str]:
    """Return those of a coworker's files that hiring may change."""
    files = {}
    for name in ("AUTHORITY.md", "role/AUTHORITY.md", "TOOLS.md", "SENSORS.json"):
        try:
            files[name] = (folder / name).read_bytes().decode()
        except FileNotFoundError:
            continue
        except (OSError, UnicodeDecodeError) as error:
            raise DeskError("This cannot be read as UTF-8 text.", file=f"coworkers/{folder.name}/{name}") from error
    return files


def _authority_file(files: Files) -> str:
    """Return the name of the file that holds the mode. A folder from ai-coworkers keeps its role docs under role/."""
    if "role/AUTHORITY.md" in files and "AUTHORITY.md" not in files:
        return "role/AUTHORITY.md"
    return "AUTHORITY.md"


def _in_dry_run(file: str, text: str) -> str:
    """Return an AUTHORITY.md with its mode changed from off to dry-run.

    Each "off" is tried in turn: comments hold the word too, and only the parser knows which one counts.
    """
    for match in re.finditer(r"(?i)off", text):
        changed = f"{text[: match.start()]}dry-run{text[match.end() :]}"
        if authority.parse(file, changed).mode == "dry-run":
            return changed
    raise DeskError("The mode cannot be changed for you.", 'Write "Mode: dry-run".', file=file)
