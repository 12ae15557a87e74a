"""A pull request's life: opened, described, perhaps merged by itself, and at last given its verdict."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

from quietdesk.deliver import body, rebuilding, standing
from quietdesk.deliver.courier import Courier
from quietdesk.desk.load import Desk
from quietdesk.forge.base import PullRequest
from quietdesk.ledger import errands, outbox
from quietdesk.ledger.branch import Page
from quietdesk.ledger.chat import Letter
from quietdesk.ledger.state import Landed, Review, Verdict
from quietdesk.memory import forgetting
from quietdesk.model.chat import About
from quietdesk.model.errors import DeskError
from quietdesk.model.memory import Memo
from quietdesk.model.report import Report
from quietdesk.office import Office

EXPIRY = timedelta(days=7)
_VERDICTS_KEPT = 20


def describe(office: Office, courier: Courier, review: Review, report: Report) -> None:
    """Open or rewrite the pull request. This reads it after the push, since the owner may have just ended it."""
    forge = office.forge
    pull = forge.find(review.branch)
    tip = office.branches.tip(review.branch)
    if tip and pull is None and _in_main(office, tip):
        tip = None  # It was merged by hand before a pull request could be opened.
    if tip and (pull is None or pull.state == "open"):
        rebuilt = rebuilding.rebuild_if_outdated(office, courier, review, tip)
        if rebuilt is None and pull:
            forge.close(pull.number, "The default branch was rewritten, and this is left with nothing to change.")
            pull = None
        tip = rebuilt
    tell: Callable[[Page], None] | None = None
    if tip and (pull is None or pull.state == "open"):
        _, desk = office.committed()
        title, text = _words(office, review, tip, desk)
        if pull and (pull.title, pull.body) != (title, text):
            forge.edit(pull.number, title, text)
        pull = pull or forge.open(review.branch, title, text)
        report.delivered.append(f"{title} ({pull.url})")
        if review.kind == "work" and desk.settings.merge_results and not standing.beyond_results(office, review, tip):
            forge.merge(pull.number, tip)
            pull = replace(pull, state="merged", head=tip)
            report.delivered.append(f"Merged pull request {pull.number}, which held only results.")
        tell = _announcement(office, review, replace(pull, head=tip, title=title), desk)

    def note(page: Page) -> None:
        if known := page.state.review(review.branch):
            known.number, known.described = pull.number if pull else None, True
            known.seen = len(known.landed) if pull and pull.head == tip else known.seen
            if known.kind == "decision" and pull and pull.head == tip:
                _forget_superseded(page, known.landed[:-1])
            if tell and tip and known.announced != tip:
                known.announced = tip
                tell(page)
        if not (tip and pull and pull.state == "open"):
            settle_if_idle(review, pull, office.clock(), page)

    courier.save("Describe a pull request", note)


def _announcement(office: Office, review: Review, pull: PullRequest, desk: Desk) -> Callable[[Page], None]:
    """A result's message gets the link, and a Decision gets a message of its own."""
    now, effect = office.clock(), review.landed[-1].effect
    home = desk.home(review.role)
    on_github = bool(office.github) and desk.settings.chat.github
    plain = bool(home or on_github) and not standing.unexpected(office, review, pull.head)
    in_place = effect.address and (effect.address.channel, effect.address.chat) == ("github", str(pull.number))
    tells = review.kind == "decision" and (effect.address or home) and not in_place
    shown = standing.showing(office, review, pull, standing.UNASKED_LIMIT) if tells else None

    def tell(page: Page) -> None:
        if plain and on_github and standing.description_is_whole(page, review):
            outbox.note_shown(page.state, "github", pull.number, pull.head, now)
        if shown:
            outbox.tell(page, effect.address, home, shown.text, now, shown.about)
        runs = [each.effect.run for each in review.landed if review.kind == "work"]
        for run, letter in ((run, letter) for run in runs if (letter := outbox.unsent(page.state, run))):
            fate = "is merged." if pull.state == "merged" else f"holds this. /approve {pull.number} keeps it."
            head = pull.head if plain and run == runs[-1] else ""
            if head and (unseen := _unseen_memos(page, review, letter, pull.number)):
                outbox.amend(page, letter, "\n\n".join(["**Memory from earlier runs**", "\n".join(map(str, unseen))]))
            outbox.amend(page, letter, f"{standing.link(pull)} {fate}")
            letter.about = About(role=review.role, run=run, pull=pull.number, head=head)

    return tell


def _unseen_memos(page: Page, review: Review, letter: Letter, number: int) -> list[Memo]:
    """Return the memories of a Work pull request that neither `letter` nor an earlier message on its channel shows."""
    chat, channel = page.state.chat, letter.to.channel if letter.to else ""
    heads = {showing.head for showing in chat.shown if (showing.channel, showing.pull) == (channel, number)}
    ahead = [other for other in chat.letters if other.to == letter.to and not other.refused]
    heads |= {other.about.head for other in ahead if other.about.pull == number}
    runs_ahead = {other.about.run for other in ahead if not (other.reminder or other.about.question)}
    # A result's parent is the version that held all the results before it.
    seen_up_to = max((index for index, landed in enumerate(review.landed) if landed.parent in heads), default=0)
    unseen = [landed for landed in review.landed[seen_up_to:] if landed.effect.run not in runs_ahead]
    kept = body.contents(page, review.landed)[1]
    return [memo for memo in body.contents(page, unseen)[1] if memo in kept]


def _forget_superseded(page: Page, landed: Sequence[Landed]) -> None:
    runs = [each.effect.run for each in landed]
    for errand in [each for each in page.state.errands if each.run in runs and each.stage == "waiting"]:
        errands.remove(page, errand)


def settle(page: Page, branch: str, pull: PullRequest | None, now: datetime) -> None:
    """Enter the owner's verdict, and queue again whatever was pushed too late to be part of it."""
    state = page.state
    if (review := state.review(branch)) is None:
        return
    parents = [landed.parent for landed in review.landed]
    included = parents.index(pull.head) if pull and pull.head in parents[max(1, review.seen) :] else len(parents)
    state.effects[:0] = [landed.effect for landed in review.landed[included:]]
    if pull and pull.state == "closed":
        forgetting.restore(page, [landed.effect for landed in review.landed[:included]], now)
    if pull and pull.state == "merged":
        forgetting.confirm(page, [landed.effect for landed in review.landed[:included]])
    page.writes |= {landed.effect.path: None for landed in review.landed[:included]}
    state.reviews.remove(review)
    runs = [landed.effect.run for landed in review.landed[included - 1 : included] if review.kind == "decision"]
    _forget_superseded(page, review.landed[: included - 1] if runs else [])
    for errand in [each for each in state.errands if each.run in runs and each.stage == "waiting"]:
        if pull and pull.state == "merged":
            errand.stage, errand.pull, errand.vouched = "merged", pull.number, review.vouched == pull.head
        else:
            fate = "Expired" if now - review.opened >= EXPIRY else "Rejected" if pull else "Never approved"
            errands.remember(state, review.role, now, [f"{fate}: {each}" for each in errands.actions(page, errand)])
            errands.remove(page, errand)
    if pull and pull.state != "open":
        verdict = Verdict(kind=review.kind, role=review.role, title=pull.title, verdict=pull.state, at=now)
        state.verdicts = [*state.verdicts, verdict][-_VERDICTS_KEPT:]


def settle_if_idle(review: Review, pull: PullRequest | None, now: datetime, page: Page) -> None:
    """A pending result or revision may be on the branch already. Landing it looks there first, and then settles."""
    effects = page.state.effects
    results = any(effect.kind == review.kind == "work" and effect.role == review.role for effect in effects)
    if not (results or any(effect.revises == review.branch for effect in effects)):
        settle(page, review.branch, pull, now)


def catch_up(office: Office, report: Report) -> None:
    """Enter the verdicts given since last time. Only a tick that has work to do asks, so an idle one is free."""
    known = [review for review in office.ledger.page().state.reviews if review.number and review.described]
    try:
        waiting = {pull.number for pull in office.forge.waiting()} if known else set()
        for review in known:
            pull = office.forge.get(review.number) if review.number and review.number not in waiting else None
            if pull and pull.state != "open":
                office.ledger.update("Note a verdict", partial(settle_if_idle, review, pull, office.clock()))
    except DeskError as error:
        report.warnings.append(f"Could not see which pull requests have ended. {error}")


def close_replaced(office: Office, courier: Courier, review: Review, report: Report) -> None:
    """Close a Decision that a newer one has taken in. That is no verdict of the owner's."""
    pull = office.forge.find(review.branch)
    if pull and pull.state == "open":
        office.forge.close(pull.number, "A later run edited the same files, and what it left takes the place of this.")
        report.delivered.append(f"Pull request {pull.number} is replaced: {pull.title}")
    merged = pull if pull and pull.state == "merged" else None
    courier.save("Close a Decision that is replaced", lambda page: settle(page, review.branch, merged, office.clock()))


def is_expired(review: Review, now: datetime) -> bool:
    return review.kind == "decision" and now - review.opened >= EXPIRY


def expire(office: Office, courier: Courier, review: Review, report: Report) -> None:
    """Close a decision that has waited so long that what it rests on may no longer hold."""
    pull = office.forge.find(review.branch)
    key = f"expired:{review.branch}"
    if pull and pull.state == "open":
        what = f"expired after {EXPIRY.days} days, and nothing in it was done. Ask again if you still want it."
        news = f'Pull request {pull.number}, "{pull.title}", {what}'
        # Before it is closed, since afterwards it cannot be told from one that the owner rejected.
        courier.save("Note an expiry", lambda page: page.state.complain(key, news, office.clock(), one_off=True))
        office.forge.close(pull.number, f"This {what}")
        report.delivered.append(f"Pull request {pull.number} expired: {pull.title}")
        pull = office.forge.get(pull.number)

    def note(page: Page) -> None:
        if pull and pull.state == "merged":
            page.state.troubles.pop(key, None)
        if page.state.review(review.branch) and not (pull and pull.state == "merged"):
            page.state.note(review.role, office.clock(), f"Ended unmerged: {pull.title if pull else review.branch}")
        settle(page, review.branch, pull, office.clock())

    courier.save("Expire a decision", note)


def _in_main(office: Office, tip: str) -> bool:
    return not office.branches.git("rev-list", "-1", tip, "--not", office.branches.fetch(office.default_ref))


def _words(office: Office, review: Review, tip: str, desk: Desk) -> tuple[str, str]:
    page = office.ledger.page()
    if review.kind == "work":
        return body.work(page, review.landed, office.branches.files(tip), desk.settings.timezone)
    proposal = standing.Items.of(page, review).proposal
    return proposal.title, proposal.body
