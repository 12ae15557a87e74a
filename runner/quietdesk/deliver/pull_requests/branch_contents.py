"""A pull request as it stands on its branch, where the owner may have edited it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from quietdesk.base.text import code, size
from quietdesk.context import Context
from quietdesk.deliver.pull_requests import decision_text, item_text, work_text
from quietdesk.desk.fields import decode
from quietdesk.ledger import action_batches, history
from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.ledger.state import PendingCommit, Review
from quietdesk.model import action_file
from quietdesk.model.action import Action
from quietdesk.model.bundle import Change
from quietdesk.model.chat import MessageSubject
from quietdesk.model.pull_request_content import Proposal
from quietdesk.services.forge import PullRequest

UNASKED_LIMIT = 60_000
"""The most characters of a pull request that are sent to chat unasked."""
ASKED_LIMIT = 200_000
_ROOM_FOR_EDITS = 12_000


@dataclass(frozen=True)
class DecisionItems:
    """What a Decision was first made of. Its items are numbered from 1: the actions, and then the edits."""

    proposal: Proposal
    actions: list[Action]

    @classmethod
    def of(cls, transaction: LedgerTransaction, review: Review) -> "DecisionItems":
        return cls.of_effect(transaction, review.pushed[-1].commit)

    @classmethod
    def of_effect(cls, transaction: LedgerTransaction, pending: PendingCommit) -> "DecisionItems":
        batch = action_batches.waiting(transaction.state, pending.run)
        proposal = Proposal.model_validate_json(transaction.content(pending.path))
        return cls(proposal, action_batches.actions(transaction, batch) if batch else [])

    @property
    def edits(self) -> list[Change]:
        return self.proposal.changes[: len(self.proposal.changes) - len(self.actions)]

    @property
    def papers(self) -> list[Change]:
        return self.proposal.changes[len(self.edits) :]

    @property
    def kept(self) -> dict[int, Change]:
        numbered = enumerate([*self.papers, *self.edits], 1)
        return {number: change for number, change in numbered if number not in self.proposal.dropped}

    @property
    def kept_edits(self) -> list[Change]:
        return [change for number, change in self.kept.items() if number > len(self.actions)]

    def recomposed(self, ctx: Context, *, dropping: Sequence[int] = (), fit_github: bool = True) -> Proposal:
        """Return the proposal with its title and body written anew."""
        old = self.proposal
        desk = replace(ctx.committed(old.base)[1], roles=ctx.committed()[1].roles)
        (run,) = history.runs(ctx.ledger.read(), [old.run])
        return decision_text.compose(
            run,
            old.base,
            self.edits,
            self.actions,
            desk,
            ctx.checkout.root,
            dropped=[*old.dropped, *dropping],
            notes=old.notes,
            fit_github=fit_github,
        )

    def actions_at(self, ctx: Context, tip: str) -> list[Action]:
        files = ctx.branches.files(tip).read(each.path for each in self.papers)
        pairs = zip(self.actions, (each.path for each in self.papers), strict=True)
        return [action_file.edited(each, path, decode(path, files[path])) for each, path in pairs if path in files]


def touched(ctx: Context, tip: str) -> list[str]:
    main = ctx.branches.fetch(ctx.default_ref)
    return ctx.branches.git("diff", "--name-only", "--no-renames", "-z", f"{main}...{tip}").split("\0")[:-1]


def fork(ctx: Context, tip: str) -> str:
    """Return the newest commit of the default branch that `tip` descends from."""
    return ctx.branches.git("merge-base", ctx.branches.fetch(ctx.default_ref), tip)


def beyond_results(ctx: Context, review: Review, tip: str) -> list[str]:
    """Judged by the real diff, since anyone with write access may have added to the branch."""
    role = ctx.committed()[1].roles.get(review.role)
    own = (f"{role.folder}/results/", f"{role.folder}/highlights/") if role else ()
    return [path for path in touched(ctx, tip) if not path.startswith(own)]


@dataclass(frozen=True)
class PullRequestMessage:
    """A message about one version of a pull request."""

    text: str
    about: MessageSubject
    """It names the version only if the text shows all of it. No other version can be approved from chat."""

    @property
    def is_whole(self) -> bool:
        return bool(self.about.head)


def unexpected(ctx: Context, review: Review, tip: str) -> dict[str, tuple[bytes | None, bytes | None]]:
    """Return each file that the branch does not hold as its description says: the content expected, and that found."""
    mirror, told = ctx.branches, dict[str, bytes | None]()
    if review.kind == "work":
        memory_items = work_text.contents(ctx.ledger.read(), review.pushed)[1]
        told = {
            path: text.encode() if text else None
            for memory_item in memory_items
            for path, text in memory_item.files.items()
        }
        paths = sorted({*beyond_results(ctx, review, tip), *told})
    else:
        told = {each.path: each.content for each in DecisionItems.of(ctx.ledger.read(), review).kept.values()}
        paths = sorted({*touched(ctx, tip), *told})
    if not paths:
        return {}
    before, now = mirror.files(fork(ctx, tip)).read(paths) | told, mirror.files(tip).read(paths)
    differing = [path for path in paths if path not in told or before[path] != now.get(path)]
    return {path: (before.get(path), now.get(path)) for path in differing}


def description_is_whole(transaction: LedgerTransaction, review: Review) -> bool:
    """Return whether the pull request's own body shows everything that the desk proposed in it."""
    if review.kind == "decision":
        return DecisionItems.of(transaction, review).proposal.is_whole
    return not work_text.memos_left_out(work_text.contents(transaction, review.pushed)[1])


def showing(ctx: Context, review: Review, pull: PullRequest, limit: int = ASKED_LIMIT) -> PullRequestMessage:
    """Show all of `pull.head` if that takes no more than `limit` characters, and else as much as its body does."""
    ctx.branches.fetch(pull.head)
    heading = f"**{pull.title}**"
    about = MessageSubject(role=review.role, run=review.pushed[-1].commit.run, pull=pull.number)
    edits = unexpected(ctx, review, pull.head)
    edit_sections = [f"{code(path)}\n\n{item_text.edit(*versions)}" for path, versions in edits.items()]
    edits_heading = ["## Edited since"] if edits else []

    short, whole = _descriptions(ctx, review, pull)
    can_be_shown = False
    if whole is not None and all(item_text.can_show_edit(*versions) for versions in edits.values()):
        text = "\n\n".join([heading, whole, *edits_heading, *edit_sections, how_to_decide(pull)])
        if size(text) <= limit:
            return PullRequestMessage(text, about.model_copy(update={"head": pull.head}))
        can_be_shown = size(text) <= ASKED_LIMIT

    if can_be_shown:
        ending = f"{link(pull)} is long, and this is only a part. /reviews {pull.number} shows all, for you to approve."
    else:
        place = "there" if "://" in pull.url else f"with `git diff ...{pull.branch}`"
        merge = "merge it" if "://" in pull.url else f"run `quietdesk accept {pull.number}`"
        ending = f"{link(pull)} holds more than chat can show, so it cannot be approved here. Read it {place}"
        ending += f" and {merge}, or /reject {pull.number}."
    some_edits = item_text.fitted(edit_sections, _ROOM_FOR_EDITS, "file")
    return PullRequestMessage("\n\n".join([heading, short, *edits_heading, *some_edits, ending]), about)


def _descriptions(ctx: Context, review: Review, pull: PullRequest) -> tuple[str, str | None]:
    """Return the description as the pull request has it, and one that leaves nothing out, if there can be one."""
    transaction = ctx.ledger.read()
    if review.kind == "work":
        left_out = work_text.memos_left_out(work_text.contents(transaction, review.pushed)[1])
        rest = ["## More memory", "\n".join(map(str, left_out))] if left_out else []
        return pull.body, "\n\n".join([pull.body, *rest])
    items = DecisionItems.of(transaction, review)
    short = decision_text.without_remarks(items.proposal.body)
    if items.proposal.is_whole:
        return short, short
    if review.role not in ctx.committed()[1].roles:
        return short, None
    full = items.recomposed(ctx, fit_github=False)
    return short, decision_text.without_remarks(full.body) if full.is_whole else None


def link(pull: PullRequest) -> str:
    return f"[Pull request {pull.number}]({pull.url})" if "://" in pull.url else f"Pull request {pull.number}"


def how_to_decide(pull: PullRequest) -> str:
    change = "For a change, reply to this very message or, on GitHub, comment on the pull request."
    return f"{link(pull)}: /approve {pull.number} or /reject {pull.number}. {change}"
