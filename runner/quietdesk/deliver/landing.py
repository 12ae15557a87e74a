"""Putting an effect's commit on its pull request's branch, once, wherever an earlier attempt stopped."""

import re
from collections.abc import Sequence

from quietdesk.deliver import combining, reviews, standing
from quietdesk.deliver.courier import Courier
from quietdesk.git import BRANCH_PREFIX, RUN_TRAILER, GitError
from quietdesk.git.mirror import Mirror
from quietdesk.ledger import errands, outbox
from quietdesk.ledger.branch import Page
from quietdesk.ledger.state import Effect, Landed, Review
from quietdesk.model.effects import Proposal, Result
from quietdesk.model.memory import without_highlights
from quietdesk.office import Office

_ATTEMPTS = 3
_BATCH = 100


def land(office: Office, courier: Courier, effect: Effect) -> None:
    """One step towards landing. If the pull request turns out to have ended, the effect stays pending."""
    for attempt in range(_ATTEMPTS):
        try:
            return (_revise if effect.revises else _land)(office, courier, effect)
        except GitError:  # The owner pushed to the branch just then, or the reply was lost.
            if attempt == _ATTEMPTS - 1:
                raise
    return None


def _land(office: Office, courier: Courier, effect: Effect) -> None:
    mirror, page = office.branches, office.ledger.page()
    shared = (each for each in page.state.reviews if effect.kind == each.kind == "work" and each.role == effect.role)
    # The name comes from the run, so a tick that takes over after a crash finds the same branch.
    fresh = Review(
        kind=effect.kind,
        opened=office.clock(),
        role=effect.role,
        branch=f"{BRANCH_PREFIX}{effect.role}/{effect.kind}-{effect.run}",
    )
    review = next(shared, fresh)
    pull = office.forge.find(review.branch)
    ended = pull is not None and pull.state != "open"
    tip = mirror.fetch(pull.head) if pull and ended else mirror.tip(review.branch)
    built = _built(mirror, tip)
    if effect.run not in built and review is not fresh and (ended or tip is None):
        courier.save("Note a verdict", lambda page: reviews.settle(page, review.branch, pull, office.clock()))
        return
    # A role's results share one push, or a busy tick would spend its time, and GitHub's limits, on a push for each.
    alike = [each for each in page.state.effects if effect.kind == each.kind == "work" and each.role == effect.role]
    batch = [effect, *(each for each in alike[:_BATCH] if each != effect)]
    if effect.run not in built and not ended:
        if effect.kind == "decision" and combining.combine(office, courier, effect):
            return
        built |= _push(office, page, [each for each in batch if each.run not in built], review.branch, tip)

    def note(page: Page) -> None:
        if (known := page.state.review(review.branch)) is None:
            # Its verdict may have been entered meanwhile; describing it again finds that out.
            page.state.reviews.append(known := review.model_copy(update={"landed": []}))
        for each in (each for each in batch if each is effect or each.run in built):
            page.state.effects.remove(each)
            known.landed.append(Landed(effect=each, parent=built.get(each.run, "")))
        known.described = False

    courier.save(f"Land {effect.run}", note)


def _revise(office: Office, courier: Courier, effect: Effect) -> None:
    """Only the very version that the run saw can be revised."""
    mirror, page = office.branches, office.ledger.page()
    review, pull = page.state.review(effect.revises), office.forge.find(effect.revises)
    is_open = pull is not None and pull.state == "open"
    tip = mirror.fetch(pull.head) if pull and not is_open else mirror.tip(effect.revises)
    parent = _built(mirror, tip).get(effect.run) if review else None
    if review and parent is None and is_open and tip == effect.head:
        if combining.combine(office, courier, effect):
            return
        old = standing.Items.of(page, review).proposal
        paths = [change.path for change in old.changes]
        undone = dict.fromkeys(paths) | mirror.files(mirror.fetch(old.base)).read(paths)
        parent = _push(office, page, [effect], review.branch, tip, undone)[effect.run]

    def note(page: Page) -> None:
        page.state.effects.remove(effect)
        if parent and (known := page.state.review(effect.revises)):
            known.landed.append(Landed(effect=effect, parent=parent))
            known.described = False
            return
        page.writes[effect.path] = None
        for errand in [each for each in page.state.errands if each.run == effect.run and each.reviewed]:
            errands.remove(page, errand)
        if review and not is_open:
            reviews.settle_if_idle(review, pull, office.clock(), page)
        why = "was edited meanwhile. Ask again" if is_open else "had ended. Ask again if you want a new one"
        outbox.reply(
            page, effect.address, f"The revision was not made, because the pull request {why}.", office.clock()
        )

    courier.save(f"Land {effect.run}", note)


def _built(mirror: Mirror, tip: str | None) -> dict[str, str]:
    """By run: the parent of its commit, for each that `tip` descends from."""
    log = mirror.git("log", "-z", "--format=%P%n%B", f"--grep=^{RUN_TRAILER}: ", tip, "--") if tip else ""
    commits = [(each.partition("\n")[0], each) for each in reversed(log.split("\0"))]
    return {run: parent for parent, text in commits for run in re.findall(rf"(?m)^{RUN_TRAILER}: (\S+)$", text)}


def _push(
    office: Office,
    page: Page,
    effects: Sequence[Effect],
    branch: str,
    tip: str | None,
    undone: dict[str, bytes | None] | None = None,
) -> dict[str, str]:
    """Returns what `_built` would add."""
    mirror, now, parents = office.branches, office.clock(), {}
    main, commit, contents = mirror.fetch(office.default_ref), tip or "", page.read(each.path for each in effects)
    for effect in effects:
        trailer = f"\n\n{RUN_TRAILER}: {effect.run}\n"
        if effect.kind == "work":
            result = Result.model_validate_json(contents[effect.path])
            parents[effect.run] = parent = commit or main
            files = _with_highlights(mirror, parent, result) | {result.path: result.file().encode()}
            files |= {
                path: text.encode() if text else None for memo in result.memos for path, text in memo.files.items()
            }
            commit = mirror.commit(parent, files, f"Add the result of {result.task}{trailer}", now)
            ended = {path for path, content in files.items() if content is None}
            if (ended & mirror.files(main).modes.keys()) - mirror.files(parent).modes.keys():
                # A branch cannot delete a fact that is newer than itself.
                commit = mirror.commit(_caught_up(mirror, commit, main), dict.fromkeys(ended), "End a fact\n", now)
        else:
            proposal = Proposal.model_validate_json(contents[effect.path])
            parents[effect.run] = parent = commit or mirror.fetch(proposal.base)
            changes = (undone or {}) | {change.path: change.content for change in proposal.changes}
            executable = [change.path for change in proposal.changes if change.executable]
            commit = mirror.commit(parent, changes, proposal.title + trailer, now, executable)
    try:
        mirror.push(commit, branch, tip)
    except GitError as error:
        if not error.is_about_workflow:
            raise
        # GitHub refuses a workflow's push of a branch that is merely behind main on workflow files.
        mirror.push(_caught_up(mirror, commit, main), branch, tip)
    return parents


def _caught_up(mirror: Mirror, commit: str, main: str) -> str:
    tree = mirror.git("merge-tree", "--write-tree", commit, main)
    return mirror.git("commit-tree", tree, "-p", commit, "-p", main, "-m", "Catch up with the default branch")


def _with_highlights(mirror: Mirror, parent: str, result: Result) -> dict[str, bytes | None]:
    """Return the highlights files that a result changes: by its own lines, or by a forgetting."""
    struck = [pair for memo in result.memos for pair in memo.struck_highlights.items()]
    before = mirror.files(parent).read({*result.highlights, *(path for path, _ in struck)})
    for path, beginnings in struck:
        if path in before:
            before[path] = without_highlights(before[path].decode(errors="replace"), beginnings).encode()
    files: dict[str, bytes | None] = dict(before)
    for path, lines in result.lines().items():
        day = path.rsplit("/", 1)[1].removesuffix(".md")
        start = before[path].rstrip() if path in before else f"# Highlights, {day}\n".encode()
        files[path] = b"\n".join([start, *(line.encode() for line in lines), b""])
    return files
