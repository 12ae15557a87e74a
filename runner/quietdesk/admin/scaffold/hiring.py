"""Puts a coworker into the working tree, always in dry-run."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from quietdesk.admin.scaffold.coworker_files import TEMPLATES, Files, template
from quietdesk.base.errors import DeskError
from quietdesk.rules import authority

_TAKEN = ("assistant", "owner")
_LONGEST = 40


@dataclass(frozen=True)
class NewCoworker:
    root: Path
    name: str
    files: Files
    """What there is to start from: the switched-off folder, a template, or nothing."""
    exists: bool

    @property
    def folder(self) -> str:
        return f"coworkers/{self.name}"

    def is_as_shipped(self, *names: str) -> bool:
        """Whether these files are still a template's, so that answers can go into them without costing an edit."""
        shipped = (template(each) for each in TEMPLATES)
        return any(all(self.files.get(name) == files.get(name) for name in names) for files in shipped)


def vacancy(root: Path, name: str, like: str | None) -> NewCoworker:
    """Refuses all that can be refused before any question is asked."""
    if not re.fullmatch(r"[a-z][a-z0-9]*(?:-[a-z0-9]+)*", name) or len(name) > _LONGEST or name in _TAKEN:
        fix = f'Use up to {_LONGEST} lower-case letters, digits and hyphens, as in "release-notes".'
        raise DeskError(f'A coworker cannot be named "{name}".', "That name is taken." if name in _TAKEN else fix)
    files = template(like or name) if like or name in TEMPLATES else {}
    folder = root / "coworkers" / name
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return NewCoworker(root, name, files, exists=False)
    if like not in (None, name):
        raise DeskError(f"coworkers/{name} is already there.", "Choose another name, or leave out --like.")
    files = _read(folder)
    file = _authority_of(files)
    mode = authority.parse(f"coworkers/{name}/{file}", files.get(file, "")).mode
    if mode != "off":
        fix = f"Edit the files in coworkers/{name}/, or choose another name."
        raise DeskError(f"{name} already works here, in {mode} mode.", fix)
    return NewCoworker(root, name, files, exists=True)


def fill(place: NewCoworker, files: Files) -> None:
    """Only what differs is written, and the mode last, so that a failure leaves nobody half hired."""
    folder, file = place.root / place.folder, _authority_of(files)
    changed = {name: text for name, text in files.items() if not place.exists or text != place.files.get(name)}
    changed.pop(file, None)
    changed[file] = _in_dry_run(file, files[file])
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in changed.items():
            # A terminal in another encoding can deliver characters that UTF-8 cannot hold.
            (folder / name).write_bytes(text.encode(errors="replace"))
    except OSError as error:
        if not place.exists:
            shutil.rmtree(folder, ignore_errors=True)
        raise DeskError(f"Cannot write {place.folder}: {error.strerror}.") from error


def _read(folder: Path) -> dict[str, str]:
    files = {}
    for name in ("AUTHORITY.md", "role/AUTHORITY.md", "TOOLS.md", "SENSORS.json"):
        try:
            files[name] = (folder / name).read_bytes().decode()
        except FileNotFoundError:
            continue
        except (OSError, UnicodeDecodeError) as error:
            raise DeskError("This cannot be read as UTF-8 text.", file=f"coworkers/{folder.name}/{name}") from error
    return files


def _authority_of(files: Files) -> str:
    """A folder from ai-coworkers keeps its role docs under role/."""
    return "role/AUTHORITY.md" if "role/AUTHORITY.md" in files and "AUTHORITY.md" not in files else "AUTHORITY.md"


def _in_dry_run(file: str, text: str) -> str:
    """Tries each "off" in turn: comments hold the word too, and only the parser knows which one counts."""
    for found in re.finditer(r"(?i)off", text):
        changed = f"{text[: found.start()]}dry-run{text[found.end() :]}"
        if authority.parse(file, changed).mode == "dry-run":
            return changed
    raise DeskError("The mode cannot be changed for you.", 'Write "Mode: dry-run".', file=file)
