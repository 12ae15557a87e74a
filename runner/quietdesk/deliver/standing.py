"""A pull request as it stands on its branch, where the owner may have edited it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from quietdesk.deliver import body, decision, shown
from quietdesk.desk.fields import decode
from quietdesk.forge.base import PullRequest
from quietdesk.ledger import errands, history
from quietdesk.ledger.branch import Page
from quietdesk.ledger.state import Effect, Review
from quietdesk.model import action_file
from quietdesk.model.action import Action
from quietdesk.model.bundle import Change
from quietdesk.model.chat import About
from quietdesk.model.effects import Proposal
from quietdesk.model.text import code, size
from quietdesk.office import Office

UNASKED_LIMIT = 60_000
"""The most characters of a pull request that are sent to chat unasked."""
ASKED_LIMIT = 200_000
_ROOM_FOR_EDITS = 12_000


@dataclass(frozen=True)
class Items:
    """What a Decision was first made of. Its items are numbered from 1: the actions, and then the edits."""

    proposal: Proposal
    actions: list[Action]

    @classmethod
    def of(cls, page: Page, review: Review) -> "Items":
        return cls.of_effect(page, review.landed[-1].effect)

    @classmethod
    def of_effect(cls, page: Page, effect: Effect) -> "Items":
        errand = errands.waiting(page.state, effect.run)
        proposal = Proposal.model_validate_json(page.content(effect.path))
        return cls(proposal, errands.actions(page, errand) if errand else [])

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

    def recomposed(self, office: Office, *, dropping: Sequence[int] = (), fit_github: bool = True) -> Proposal:
        """Return the proposal with its title and body written anew."""
        old = self.proposal
        desk = replace(office.committed(old.base)[1], roles=office.committed()[1].roles)
        (run,) = history.runs(office.ledger.page(), [old.run])
        return decision.compose(
            run,
            old.base,
            self.edits,
            self.actions,
            desk,
            office.checkout.root,
            dropped=[*old.dropped, *dropping],
            notes=old.notes,
            fit_github=fit_github,
        )

    def actions_at(self, office: Office, tip: str) -> list[Action]:
        files = office.branches.files(tip).read(each.path for each in self.papers)
        pairs = zip(self.actions, (each.path for each in self.papers), strict=True)
        return [action_file.edited(each, path, decode(path, files[path])) for each, path in pairs if path in files]


def touched(office: Office, tip: str) -> list[str]:
    main = office.branches.fetch(office.default_ref)
    return office.branches.git("diff", "--name-only", "--no-renames", "-z", f"{main}...{tip}").split("\0")[:-1]


def fork(office: Office, tip: str) -> str:
    """Return the newest commit of the default branch that `tip` descends from."""
    return office.branches.git("merge-base", office.branches.fetch(office.default_ref), tip)


def beyond_results(office: Office, review: Review, tip: str) -> list[str]:
    """Judged by the real diff, since anyone with write access may have added to the branch."""
    role = office.committed()[1].roles.get(review.role)
    own = (f"{role.folder}/results/", f"{role.folder}/highlights/") if role else ()
    return [path for path in touched(office, tip) if not path.startswith(own)]


@dataclass(frozen=True)
class Showing:
    """A message about one version of a pull request."""

    text: str
    about: About
    """It names the version only if the text shows all of it. No other version can be approved from chat."""

    @property
    def is_whole(self) -> bool:
        return bool(self.about.head)


def unexpected(office: Office, review: Review, tip: str) -> dict[str, tuple[bytes | None, bytes | None]]:
    """Return each file that the branch does not hold as its description says: the content expected, and that found."""
    mirror, told = office.branches, dict[str, bytes | None]()
    if review.kind == "work":
        memos = body.contents(office.ledger.page(), review.landed)[1]
        told = {path: text.encode() if text else None for memo in memos for path, text in memo.files.items()}
        paths = sorted({*beyond_results(office, review, tip), *told})
    else:
        told = {each.path: each.content for each in Items.of(office.ledger.page(), review).kept.values()}
        paths = sorted({*touched(office, tip), *told})
    if not paths:
        return {}
    before, now = mirror.files(fork(office, tip)).read(paths) | told, mirror.files(tip).read(paths)
    differing = [path for path in paths if path not in told or before[path] != now.get(path)]
    return {path: (before.get(path), now.get(path)) for path in differing}


def description_is_whole(page: Page, review: Review) -> bool:
    """Return whether the pull request's own body shows everything that the desk proposed in it."""
    if review.kind == "decision":
        return Items.of(page, review).proposal.is_whole
    return not body.memos_left_out(body.contents(page, review.landed)[1])


def showing(office: Office, review: Review, pull: PullRequest, limit: int = ASKED_LIMIT) -> Showing:
    """Show all of `pull.head` if that takes no more than `limit` characters, and else as much as its body does."""
    office.branches.fetch(pull.head)
    heading = f"**{pull.title}**"
    about = About(role=review.role, run=review.landed[-1].effect.run, pull=pull.number)
    edits = unexpected(office, review, pull.head)
    edit_sections = [f"{code(path)}\n\n{shown.edit(*versions)}" for path, versions in edits.items()]
    edits_heading = ["## Edited since"] if edits else []

    short, whole = _descriptions(office, review, pull)
    can_be_shown = False
    if whole is not None and all(shown.can_show_edit(*versions) for versions in edits.values()):
        text = "\n\n".join([heading, whole, *edits_heading, *edit_sections, how_to_decide(pull)])
        if size(text) <= limit:
            return Showing(text, about.model_copy(update={"head": pull.head}))
        can_be_shown = size(text) <= ASKED_LIMIT

    if can_be_shown:
        ending = f"{link(pull)} is long, and this is only a part. /reviews {pull.number} shows all, for you to approve."
    else:
        place = "there" if "://" in pull.url else f"with `git diff ...{pull.branch}`"
        merge = "merge it" if "://" in pull.url else f"run `quietdesk accept {pull.number}`"
        ending = f"{link(pull)} holds more than chat can show, so it cannot be approved here. Read it {place}"
        ending += f" and {merge}, or /reject {pull.number}."
    some_edits = shown.fitted(edit_sections, _ROOM_FOR_EDITS, "file")
    return Showing("\n\n".join([heading, short, *edits_heading, *some_edits, ending]), about)


def _descriptions(office: Office, review: Review, pull: PullRequest) -> tuple[str, str | None]:
    """Return the description as the pull request has it, and one that leaves nothing out, if there can be one."""
    page = office.ledger.page()
    if review.kind == "work":
        left_out = body.memos_left_out(body.contents(page, review.landed)[1])
        rest = ["## More memory", "\n".join(map(str, left_out))] if left_out else []
        return pull.body, "\n\n".join([pull.body, *rest])
    items = Items.of(page, review)
    short = decision.without_remarks(items.proposal.body)
    if items.proposal.is_whole:
        return short, short
    if review.role not in office.committed()[1].roles:
        return short, None
    full = items.recomposed(office, fit_github=False)
    return short, decision.without_remarks(full.body) if full.is_whole else None


def link(pull: PullRequest) -> str:
    return f"[Pull request {pull.number}]({pull.url})" if "://" in pull.url else f"Pull request {pull.number}"


def how_to_decide(pull: PullRequest) -> str:
    change = "For a change, reply to this very message or, on GitHub, comment on the pull request."
    return f"{link(pull)}: /approve {pull.number} or /reject {pull.number}. {change}"
