"""Files that come across much as they are: identity, context and skills."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import islice

from quietdesk.admin.importing import source_secrets
from quietdesk.admin.importing.import_scan import KEYS, ImportItem, ImportScan, Part
from quietdesk.admin.importing.source import MAX_DEPTH, name_of
from quietdesk.base.errors import DeskError
from quietdesk.base.markdown.first_line import first_line
from quietdesk.base.text import one_line
from quietdesk.model import bundle
from quietdesk.rules.protected_paths import protection

SOUL = "assistant/SOUL.md"
_PICTURE = re.compile(r".*\.(?:png|jpe?g|gif|webp)", re.IGNORECASE)
_CODE = re.compile(r".*\.(?:py|sh|[cm]?[jt]s|rb)")


def is_blank(text: str) -> bool:
    """Whether it has only headings, comments and empty bullets, as a template does."""
    return not re.search(r"\w", re.sub(r"(?s:<!--.*?(?:-->|\Z))|(?m:^ *#.*)", "", text))


def soul(scan: ImportScan, paths: Sequence[str]) -> None:
    texts = {}
    for path in filter(scan.source.exists, paths):
        with scan.trying("identity", path):
            if is_blank(text := scan.source.text(path)):
                raise DeskError("It says nothing.")
            texts[path] = text.strip()
    if texts:
        scan.add(ImportItem("identity", " and ".join(texts), SOUL, {"": "\n\n".join(texts.values()).encode() + b"\n"}))


def instructions(scan: ImportScan, path: str) -> None:
    """They speak of the other assistant's own files and tools, so they do not take the place of the desk's."""
    if scan.source.exists(path):
        with scan.trying("identity", path):
            home = f"assistant/context/{scan.kind}-{name_of(path).lower()}"
            remark = f"It was written for {scan.title}, so a run opens it only when needed. "
            remark += "Move what should always hold into assistant/AGENTS.md."
            scan.add(ImportItem("identity", path, home, {"": scan.source.text(path).encode()}, [remark]))


def each_file(scan: ImportScan, part: Part, folder: str, to: str) -> None:
    for path in scan.source.walk(folder) if scan.enter(part, folder) else ():
        with scan.trying(part, path):
            if path == f"{folder}/README.md" and to == "assistant/context":
                raise DeskError("The desk has its own guide to this folder. If it holds notes, rename it.")
            scan.add(ImportItem(part, path, to + path.removeprefix(folder), {"": content(scan, path)}))


def content(scan: ImportScan, path: str) -> bytes:
    if source_secrets.is_holder(path):
        raise DeskError(KEYS)
    if protection(f"assistant/{path}/x", "assistant") or scan.source.keys.are_in(path):
        raise DeskError("Its name cannot be used in a desk.")
    found = scan.source.read(path, bundle.MAX_FILE)
    with suppress(UnicodeDecodeError):
        if "\0" not in found.decode():
            return found
    if not _PICTURE.fullmatch(path):
        raise DeskError("It is not UTF-8 text, so it cannot be searched for secrets. Copy it yourself if it has none.")
    return found


def skill_folders(scan: ImportScan, folder: str) -> Iterator[str]:
    """At any depth, since some assistants keep them in categories."""
    for path in scan.source.children(folder) if scan.enter("skills", folder) else ():
        if any(name_of(each).lower() == "skill.md" for each in scan.source.children(path)):
            yield path
        elif path.count("/") < MAX_DEPTH:
            yield from (found := list(skill_folders(scan, path)))
            if not found and any(name_of(each) != "DESCRIPTION.md" for each in scan.source.children(path)):
                scan.leave("skills", f"{path}/", "It has no SKILL.md.")


def skills(scan: ImportScan, folder: str, disabled: Collection[str] = ()) -> None:
    for path in skill_folders(scan, folder):
        skill(scan, path, disabled)


def skill(scan: ImportScan, path: str, disabled: Collection[str] = ()) -> None:
    """A folder, or a lone Markdown file."""
    source, name = scan.source, name_of(path).removesuffix(".md")
    with scan.trying("skills", path):
        if name in disabled:
            raise DeskError(f"It is switched off in {scan.title}.")
        inside = list(islice(source.walk(path), bundle.MAX_FILES + 1))
        if len(inside) > bundle.MAX_FILES:
            raise DeskError(f"It has more than {bundle.MAX_FILES} files.")
        main = next((each for each in inside if each.lower() == f"{path.lower()}/skill.md"), path)
        home = f"assistant/skills/{scan.slug(name, 'skill')}"
        item = ImportItem("skills", path, home, {"/SKILL.md": _described(source.text(main)).encode()})
        for each in (each for each in inside if each != main):
            with scan.trying("skills", each):
                item.files[each.removeprefix(path)] = content(scan, each)
                item.executable |= {each.removeprefix(path)} if source.is_executable(each) else set()
        if item.executable or any(map(_CODE.fullmatch, item.files)):
            item.remarks.append("It has scripts. In the sandbox they have no network and no keys.")
        scan.add(item)


def _described(text: str) -> str:
    """With no frontmatter, its first line says what it is for."""
    if is_blank(text):
        raise DeskError("It says nothing.")
    if text.lstrip().startswith(("---", "+++")):
        return text
    first = first_line(next((line for line in text.split("\n") if re.search(r"\w", line)), text))
    return f"---\ndescription: {json.dumps(one_line(first), ensure_ascii=False)}\n---\n\n{text}"
