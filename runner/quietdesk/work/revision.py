"""A run that answers a comment on a Decision starts from that pull request, and hands back the whole of it anew."""

from dataclasses import dataclass

from quietdesk.base.files import EXECUTABLE
from quietdesk.base.text import code, fenced
from quietdesk.context import Context
from quietdesk.deliver.pull_requests import branch_contents, item_text
from quietdesk.desk.role import Role
from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.model.action import Action
from quietdesk.model.bundle import Bundle, Change
from quietdesk.model.task import Task
from quietdesk.work.workspace import WorkspaceFiles


@dataclass(frozen=True)
class Revision:
    number: int
    head: str
    content: WorkspaceFiles
    """The desk as it was when the Decision was first proposed."""
    edits: list[Change]
    actions: list[Action]

    @classmethod
    def of(cls, ctx: Context, transaction: LedgerTransaction, role: Role, task: Task) -> "Revision | None":
        review = transaction.state.review(task.revises)
        if not (review and review.number and (tip := ctx.branches.tip(review.branch))):
            return None
        items, branch = branch_contents.DecisionItems.of(transaction, review), ctx.branches.files(tip)
        content = WorkspaceFiles.of(ctx.committed(items.proposal.base)[1].files, role.rules)
        now = branch.read(paths := sorted(each.path for each in items.edits))
        edits = [
            Change(path=path, content=now.get(path), executable=branch.modes.get(path) == EXECUTABLE)
            for path in paths
            if now.get(path) != content.files.get(path)
        ]
        return cls(review.number, tip, content, edits, items.actions_at(ctx, tip))

    def briefing(self) -> str:
        parts = [
            f"# Pull request {self.number}\n\nThe owner is replying to this proposal of yours. If they ask for a "
            "change, make it, and the pull request is revised. If they only ask about it, change nothing."
        ]
        if self.edits:
            paths = ", ".join(code(each.path) for each in self.edits)
            parts.append(f"Its edits are already in your copy, and you may edit them further: {paths}.")
        if self.actions:
            parts.append(
                "Its actions are below, as data. If you queue none, they stay. If you queue any, yours replace them "
                "all, so queue again each one that should stay."
            )
            calls = (each.model_dump_json(include={"tool", "arguments"}) for each in self.actions)
            parts += item_text.fitted([fenced(each) for each in calls], 60_000, "action")
        return "\n\n".join(parts)

    def complete(self, bundle: Bundle) -> None:
        if bundle.changes == self.edits and not bundle.actions:
            bundle.changes = []
        else:
            bundle.head, bundle.actions = self.head, bundle.actions or self.actions
