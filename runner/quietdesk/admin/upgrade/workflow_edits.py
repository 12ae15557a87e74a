"""Carrying the owner's edits over to a new workflow."""

import re
import tempfile
from collections.abc import Collection
from pathlib import Path

import yaml

from quietdesk.base.git import git
from quietdesk.desk import workflow_secrets

_CRONS = re.compile(r"(?m)(?:^ +- cron:.*\n(?: +timezone:.*\n)?)+")


def carried(base: str, own: str, new: str, secrets: Collection[str]) -> tuple[str, list[str]]:
    """The new workflow with the edits that led from `base` to `own`, and the owner's lines that are not in it.

    Where both changed a line, the new wiring wins, except for the schedule and the tools' secrets.
    """
    if base == new:
        return own, []
    with tempfile.TemporaryDirectory(prefix="quietdesk-upgrade-") as name:
        for file, text in (("own", own), ("base", base), ("new", new)):
            (Path(name) / file).write_text(text, "utf-8")
        merged = git(Path(name), "merge-file", "--stdout", "--theirs", "own", "base", "new") + "\n"
    if not _is_sound(merged):
        merged = new
    if (crons := _CRONS.search(own)) and crons[0] not in base:
        merged = _CRONS.sub(lambda _: crons[0], merged, count=1)
    merged = workflow_secrets.passing(merged, {*secrets, *workflow_secrets.passed(own) - workflow_secrets.passed(base)})
    known = {line.strip() for line in (*base.split("\n"), *merged.split("\n"))}
    return merged, [line for line in own.split("\n") if line.strip() not in known]


def _is_sound(text: str) -> bool:
    """GitHub refuses a whole workflow for a key that is there twice, which a merge of lines can bring about."""
    try:
        nodes = [yaml.compose(text, yaml.BaseLoader)]
    except yaml.YAMLError:
        return False
    for node in nodes:
        if isinstance(node, yaml.MappingNode):
            if len({str(key.value) for key, _ in node.value}) < len(node.value):
                return False
            nodes += [value for _, value in node.value]
        elif isinstance(node, yaml.SequenceNode):
            nodes += node.value
    return True
