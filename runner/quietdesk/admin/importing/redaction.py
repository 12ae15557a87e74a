"""Taking the secrets out of an item that is to be imported."""

from dataclasses import replace

from quietdesk.admin.importing.import_scan import ImportItem
from quietdesk.admin.importing.source import name_of
from quietdesk.admin.importing.source_secrets import REMOVED, SourceSecrets
from quietdesk.base.errors import DeskError


def without_secrets(item: ImportItem, secrets: SourceSecrets) -> ImportItem:
    """Return an item without secrets, with a remark on where they were. Raise DeskError if one cannot be taken out."""
    files = {}
    remarks = [secrets.redact(remark) for remark in item.remarks]
    for suffix, content in item.files.items():
        files[suffix] = _redacted(content, secrets)
        if files[suffix] == content and secrets.found_in(content.decode(errors="replace")):
            raise DeskError(f"There is a secret in {suffix.lstrip('/') or 'it'}.")
        if numbers := _redacted_lines(files[suffix]):
            where = f"line {', '.join(map(str, numbers[:10]))} of {name_of(item.destination + suffix)}"
            remarks.append(f"What looked like a secret was taken out of {where}.")
    return replace(item, origin=secrets.redact(item.origin), files=files, remarks=remarks)


def _redacted(content: bytes, secrets: SourceSecrets) -> bytes:
    """Return a text file without its secrets. Any other file is returned as it is."""
    try:
        return secrets.redact(content.decode()).encode()
    except UnicodeDecodeError:
        return content


def _redacted_lines(content: bytes) -> list[int]:
    return [number for number, line in enumerate(content.split(b"\n"), 1) if REMOVED.encode() in line]
