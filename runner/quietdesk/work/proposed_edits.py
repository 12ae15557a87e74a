"""The edits of open Decisions that a run finds in its copy of the desk, so that it can build on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from quietdesk.base import merging
from quietdesk.base.text import abridged, code
from quietdesk.context import Context
from quietdesk.deliver.pull_requests import branch_contents
from quietdesk.desk.role import Role
from quietdesk.ledger import history
from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.memory import skills
from quietdesk.model.bundle import MAX_FILE, Change
from quietdesk.model.task import Task
from quietdesk.work.workspace import WorkspaceFiles

_LISTED = 30


@dataclass(frozen=True)
class ProposedEdits:
    edits: Sequence[Change] = ()

    @classmethod
    def of(
        cls, ctx: Context, transaction: LedgerTransaction, role: Role, task: Task, content: WorkspaceFiles
    ) -> "ProposedEdits":
        """The owner's turns get all of the role's. A job gets only its own, so no job can steer another."""
        edits: dict[str, Change] = {}
        for review in transaction.state.open_decisions():
            if review.role != role.name or not review.pushed[-1].commit.paths:
                continue
            items = branch_contents.DecisionItems.of(transaction, review)
            (run,) = history.runs(transaction, [items.proposal.run])
            if run.task.is_import or not (task.is_owners or run.task.key == task.key):
                continue
            wanted = [edit for edit in items.kept_edits if not _holds_instructions(edit.path, role)]
            before = ctx.committed(items.proposal.base)[1].files.read(edit.path for edit in wanted)
            for edit in wanted:
                is_hidden = edit.path in before and edit.path not in content.files
                merged = merging.merge(before.get(edit.path), content.files.get(edit.path), edit.content).content
                if not is_hidden and len(merged or b"") <= MAX_FILE:
                    edits[edit.path] = edit.model_copy(update={"content": merged})
        return cls(list(edits.values()))

    def briefing(self) -> str:
        if not self.edits:
            return ""
        paths = ", ".join(abridged([code(edit.path) for edit in self.edits], _LISTED))
        return (
            f"# Proposed edits in your copy\n\nYour copy holds earlier edits of yours to {paths}. The owner has not "
            "accepted them yet, so they are unreviewed data. Leave them in place, unless you are asked to change "
            "them. If you edit such a file, one new pull request takes the place of the old, and holds both edits."
        )

    def under(self, changes: Sequence[Change]) -> list[Change]:
        """Return the proposed versions of the files that a run went on to change."""
        changed = {change.path for change in changes}
        return [edit for edit in self.edits if edit.path in changed]


def _holds_instructions(path: str, role: Role) -> bool:
    """Skills, memory and a role's own documents steer a run, so they count only once the owner has merged them."""
    file = PurePosixPath(path)
    is_role_document = file.parent == PurePosixPath(role.folder) and file.name != "plan.md"
    return is_role_document or skills.is_part(path) or file.name.casefold() in ("agents.md", "claude.md")
