"""Adding a Telegram user to settings.toml, with the owner's comments and layout kept."""

import codecs
import re
from collections.abc import Mapping
from pathlib import Path

import tomlkit
from tomlkit.exceptions import ParseError

from quietdesk.base.errors import DeskError
from quietdesk.desk import settings
from quietdesk.desk.fields import decode

_KEY = "allow_user_ids"


def listed(path: Path) -> tuple[int, ...]:
    return settings.parse(decode(settings.PATH, _content(path))).telegram_user_ids


def allow(path: Path, user: int) -> bool:
    """Whether the file had to change."""
    content = _content(path)
    text = decode(settings.PATH, content)
    before = listed(path)
    if user in before:
        return False
    try:
        document = tomlkit.parse(text)
    except ParseError as error:  # The desk forgives a phone keyboard's spaces, and tomlkit does not.
        fix = f"Add {user} to {_KEY} under [telegram] yourself."
        raise DeskError("This line cannot be rewritten.", fix, file=settings.PATH, line=error.line) from None
    section = document.setdefault(_as_written(document, "telegram"), tomlkit.table())
    key = _as_written(section, _KEY)
    if isinstance(section.get(key), list):
        section[key].append(user)
    else:
        section[key] = [*before, user]
    encoding = "utf-8-sig" if content.startswith(codecs.BOM_UTF8) else "utf-8"
    path.write_text(document.as_string(), encoding, newline="\r\n" if b"\r\n" in content else "\n")
    return True


def _content(path: Path) -> bytes:
    return path.read_bytes() if path.exists() else b""


def _as_written(table: Mapping[str, object], key: str) -> str:
    return next((each for each in table if re.fullmatch(key.replace("_", "[-_ ]"), each, re.IGNORECASE)), key)
