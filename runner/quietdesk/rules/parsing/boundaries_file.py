"""BOUNDARIES.md to `Rules`. Every bullet comes out as enforced, with its reading, or as advice, with the reason."""

import re
from collections.abc import Iterator
from dataclasses import replace

from quietdesk.base.errors import DeskError
from quietdesk.base.markdown.bullets import Bullet, outline
from quietdesk.rules.boundaries import Rules
from quietdesk.rules.parsing import allowlists, bans, limits
from quietdesk.rules.parsing.labels import BANNING, Label
from quietdesk.rules.parsing.sentence import TERM, Sentence, sentence
from quietdesk.rules.parsing.stray_lines import strays

MAX_TEXT, MAX_LINES, MAX_BULLETS, MAX_BULLET = 200_000, 5000, 1000, 2000


def parse(file: str, text: str) -> Rules:
    """Raises DeskError for a file that is too big or too deep to be read whole; nothing may then go ahead."""
    if len(text) > MAX_TEXT or max(text.count("\n"), text.count("\r")) > MAX_LINES:
        raise DeskError(f"This is over {MAX_TEXT // 1000} kB or {MAX_LINES} lines.", "Shorten it.", file=file)
    found = outline(file, text)
    if sum(1 for top in found.bullets for _ in top.walk()) > MAX_BULLETS:
        raise DeskError(f"This has more than {MAX_BULLETS} bullets.", "Join some, or use `*`.", file=file)
    reader = _Reader(file)
    parts = [each for bullet in found.bullets for each in reader.bullet(bullet, reader.label(bullet))]
    rules = sum([*parts, *(each for line in strays(found) for each in reader.prose(line))], Rules())
    warnings = tuple(sorted(rules.warnings, key=lambda warning: warning.line))
    return replace(rules, warnings=warnings, allowlists=allowlists.merged(rules.allowlists))


class _Reader:
    def __init__(self, file: str) -> None:
        self.file = file
        self.labels = {tuple[str, ...](): Label()}

    def label(self, bullet: Bullet) -> Label:
        for depth, heading in enumerate(bullet.headings):
            if (path := bullet.headings[: depth + 1]) not in self.labels:
                self.labels[path] = self.labels[path[:-1]].under(sentence(self.file, 0, heading[:MAX_BULLET]).words)
        return self.labels[bullet.headings]

    def bullet(self, bullet: Bullet, label: Label) -> Iterator[Rules]:
        own, children = self.sentence(bullet.line, bullet.text), bullet.children
        if children and own.terms and label.stance == "allow" and _heads_a_list(own, label, children):
            listed = ", ".join(child.text for child in children)
            own, children = self.sentence(bullet.line, f"{bullet.text.rstrip(':')}: {listed}"), []
        is_short = own.words.endswith(":") or len(own.words.split()) <= 4
        is_label = bool(children) and is_short and not own.terms and not re.search(r"\d", own.words)
        if own.text and not is_label:
            yield _rule(own, label.within(own))
        for child in children:
            yield from self.bullet(child, label.under(own.words) if is_label else label.within(own))

    def prose(self, line: Bullet) -> Iterator[Rules]:
        """A warning for a line that would be a rule, were it a bullet."""
        own = sentence(self.file, line.line, line.text)
        opens_like_one = own.words.startswith(TERM) or BANNING.match(own.words) or limits.CEILING.match(own.words)
        label = self.label(line).within(own)
        if (opens_like_one or (own.terms and Label().within(own).stance)) and _rule(own, label).entries[0].enforced:
            yield own.warning('This is not enforced: only bullets are rules. Start the line with "- ".')

    def sentence(self, line: int, text: str) -> Sentence:
        if len(text) > MAX_BULLET:
            raise DeskError(f"This bullet is over {MAX_BULLET} characters.", "Split it.", file=self.file, line=line)
        return sentence(self.file, line, text)


def _heads_a_list(own: Sentence, label: Label, children: list[Bullet]) -> bool:
    """Whether a tool's fields or values follow it, one to a bullet."""
    is_flat = not any(child.children or ":" in child.text for child in children)
    return bool(label.subjects & {"fields", "values"}) and ":" not in own.words.rstrip(":") and is_flat


def _rule(bullet: Sentence, label: Label) -> Rules:
    has_number = re.search(r"\d", bullet.words) or any(re.fullmatch(r"[$\d.,]+", term.text) for term in bullet.terms)
    has_ceiling = limits.CEILING.search(bullet.words)
    if (has_number and (has_ceiling or "limits" in label.subjects)) or re.match(r"(?i)max(?:imum)? .*:", bullet.words):
        limit = limits.read(bullet)
        is_about_limits = label.stance is None and "limits" in label.subjects
        if limit.entries[0].enforced or is_about_limits or (has_ceiling and (bullet.terms or has_ceiling.start() == 0)):
            return limit
    if label.stance == "ban":
        return bans.read(bullet, label.subjects)
    if label.stance == "allow":
        return allowlists.read(bullet, label.subjects)
    if not bullet.terms:
        return bullet.advice()
    looks_hard = bullet.words.startswith(TERM) or not all(term.quoted for term in bullet.terms)
    fix = 'To ban it, start the bullet with "Never", or put it under "## Must not touch".'
    return bullet.advice("no label says what kind of rule it is", fix if looks_hard else "")
