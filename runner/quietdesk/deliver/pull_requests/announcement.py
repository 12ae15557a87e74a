"""Telling of a pull request in chat: a result's message gets the link, and a Decision gets a message of its own."""

from quietdesk.context import Context
from quietdesk.deliver.pull_requests import branch_contents, chat_text, work_text
from quietdesk.desk.load import Desk
from quietdesk.ledger import outbox
from quietdesk.ledger.branch import LedgerTransaction
from quietdesk.ledger.chat_state import ChatState, OutgoingMessage
from quietdesk.ledger.state import PushedCommit, Review
from quietdesk.model.chat import MessageSubject
from quietdesk.model.memory import MemoryItem
from quietdesk.services.forge import PullRequest


class Announcement:
    """What chat is told of one version of a pull request. The branch is read now, outside the ledger's transaction."""

    def __init__(self, ctx: Context, review: Review, pull: PullRequest, desk: Desk) -> None:
        self._review = review
        self._pull = pull
        self._now = ctx.clock()
        self._asked_at = review.pushed[-1].commit.address
        self._home = desk.home_chat(review.role)
        self._chats_on_github = bool(ctx.github) and desk.settings.chat.github
        self._is_as_described = False
        """Whether the branch is known to hold just what its description says. Only a desk with chat looks."""
        if self._home or self._chats_on_github:
            self._is_as_described = not branch_contents.unexpected_edits(ctx, review, pull.head)
        self._message = None
        if self._needs_own_message():
            self._message = chat_text.message(ctx, review, pull, chat_text.UNASKED_LIMIT)

    def make_once(self, transaction: LedgerTransaction, stored: Review) -> None:
        """Put the announcement in the outbox, unless this version has been announced already."""
        pull = self._pull
        if stored.announced == pull.head:
            return
        stored.announced = pull.head
        if self._is_shown_on_github(transaction):
            outbox.note_shown(transaction.state, "github", pull.number, pull.head, self._now)
        if self._message:
            outbox.reply_or_notify(
                transaction, self._asked_at, self._home, self._message.text, self._now, self._message.about
            )
        if self._review.kind == "work":
            for pushed in self._review.pushed:
                self._add_link(transaction, pushed.commit.run)

    def _needs_own_message(self) -> bool:
        if self._review.kind != "decision":
            return False
        if self._asked_at is None:
            return self._home is not None
        is_asked_on_itself = self._asked_at.channel == "github" and self._asked_at.chat == str(self._pull.number)
        return not is_asked_on_itself

    def _is_shown_on_github(self, transaction: LedgerTransaction) -> bool:
        """Return whether the pull request's own page shows all of it, so that a comment there can approve it."""
        if not (self._chats_on_github and self._is_as_described):
            return False
        return branch_contents.description_is_whole(transaction, self._review)

    def _add_link(self, transaction: LedgerTransaction, run: str) -> None:
        """Link to the pull request from a result's message, if that has not gone. The newest counts as showing it."""
        outgoing = outbox.unsent_answer(transaction.state, run)
        if outgoing is None:
            return
        pull = self._pull
        about = MessageSubject(role=self._review.role, run=run, pull=pull.number)
        if self._is_as_described and run == self._review.pushed[-1].commit.run:
            about.head = pull.head
            if unseen := _unseen_memories(transaction, self._review, outgoing, pull.number):
                outbox.append_text(
                    transaction, outgoing, "**Memory from earlier runs**\n\n" + "\n".join(map(str, unseen))
                )
        fate = "is merged." if pull.state == "merged" else f"holds this. /approve {pull.number} keeps it."
        outbox.append_text(transaction, outgoing, f"{chat_text.link(pull)} {fate}")
        outgoing.about = about


def _unseen_memories(
    transaction: LedgerTransaction, review: Review, outgoing: OutgoingMessage, number: int
) -> list[MemoryItem]:
    """Return the memories of a Work pull request that neither `outgoing` nor an earlier message there shows."""
    chat = transaction.state.chat
    heads = _heads_shown(chat, outgoing, number)
    runs_in_outbox = set()
    for other in chat.outgoing:
        if other.to != outgoing.to or other.refused:
            continue
        if other.about.pull == number:
            heads.add(other.about.head)
        if not (other.reminder or other.about.question):
            runs_in_outbox.add(other.about.run)
    unseen = [pushed for pushed in _pushed_since(review, heads) if pushed.commit.run not in runs_in_outbox]
    return _not_dropped(transaction, review, unseen)


def _not_dropped(transaction: LedgerTransaction, review: Review, commits: list[PushedCommit]) -> list[MemoryItem]:
    """Return the memories of some of a review's commits, less those that the owner has dropped from the review."""
    _, kept = work_text.contents(transaction, review.pushed)
    _, memory_items = work_text.contents(transaction, commits)
    return [item for item in memory_items if item in kept]


def _heads_shown(chat: ChatState, outgoing: OutgoingMessage, number: int) -> set[str]:
    """Return the versions of a pull request that have been shown on the channel that `outgoing` is for."""
    if outgoing.to is None:
        return set()
    return {shown.head for shown in chat.shown if shown.channel == outgoing.to.channel and shown.pull == number}


def _pushed_since(review: Review, heads: set[str]) -> list[PushedCommit]:
    """Return the results that are in none of `heads`. A result's parent is the version that held all before it."""
    first = max((index for index, pushed in enumerate(review.pushed) if pushed.parent in heads), default=0)
    return review.pushed[first:]
