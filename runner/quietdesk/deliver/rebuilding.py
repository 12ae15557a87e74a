"""Moving a pull request onto the default branch after the owner has rewritten that branch's history.

A branch that still stands on the old commits would bring them back when it is merged, with whatever the owner
force-pushed to be rid of.
"""

from quietdesk.deliver import standing
from quietdesk.deliver.courier import Courier
from quietdesk.git import RUN_TRAILER
from quietdesk.git.mirror import Mirror
from quietdesk.ledger.branch import Page
from quietdesk.ledger.state import Review
from quietdesk.model import merging
from quietdesk.model.effects import Proposal
from quietdesk.model.files import EXECUTABLE
from quietdesk.office import Office


def mark_outdated(office: Office, main: str) -> None:
    """Have each pull request that stands on rewritten history described again, which rebuilds it.

    A clone remembers the commit `main` once it has been checked, so that further ticks fetch nothing.
    """
    reviews = office.ledger.page().state.reviews
    checked = office.cache / "checked-commit"
    if not reviews or (checked.exists() and checked.read_text("utf-8") == main):
        return
    outdated = [review.branch for review in reviews if is_outdated(office, review)]

    def mark(page: Page) -> None:
        for review in page.state.reviews:
            if review.branch in outdated:
                review.described = False

    if outdated:
        office.ledger.update("Note that history was rewritten", mark)
    checked.parent.mkdir(exist_ok=True)
    checked.write_text(main, "utf-8")


def is_outdated(office: Office, review: Review) -> bool:
    mirror = office.branches
    tip = mirror.tip(review.branch)
    return bool(tip and _lost_base(mirror, review, tip, mirror.fetch(office.default_ref)))


def rebuild_if_outdated(office: Office, courier: Courier, review: Review, tip: str) -> str | None:
    """Return the branch's tip, after any rebuilding. None means that it is left with nothing to change."""
    mirror = office.branches
    main = mirror.fetch(office.default_ref)
    lost_base = _lost_base(mirror, review, tip, main)
    if lost_base is None:
        return tip

    paths = mirror.git("diff", "--name-only", "--no-renames", "-z", lost_base, tip).split("\0")[:-1]
    edited = dict.fromkeys(paths) | mirror.files(tip).read(paths)
    changes = _moved(mirror, edited, lost_base, main, keeps_additions=review.kind == "work")
    if not changes:
        return None
    if review.kind == "decision" and review.role in office.committed()[1].roles:
        # Before the push, since only a branch that is still outdated would be looked at again.
        proposal, path = _moved_proposal(office, review, main), review.landed[-1].effect.path
        courier.save("Move a Decision onto the new history", lambda page: page.put(path, proposal))

    trailers = "".join(f"{RUN_TRAILER}: {run}\n" for run in _own_runs(mirror, tip, lost_base))
    executable = [path for path in changes if mirror.files(tip).modes.get(path) == EXECUTABLE]
    message = f"Rebuild on the rewritten default branch\n\n{trailers}"
    commit = mirror.commit(main, changes, message, office.clock(), executable)
    mirror.push(commit, review.branch, tip)
    return commit


def _lost_base(mirror: Mirror, review: Review, tip: str, main: str) -> str | None:
    """Return the newest commit that the branch took from the default branch and that is no longer on it."""
    first_run = f"--grep=^{RUN_TRAILER}: {review.landed[0].effect.run}$"
    first = mirror.git("rev-list", "--topo-order", first_run, tip, "--not", main).split()[-1:]
    if not first:
        return None
    own = {*first, *mirror.git("rev-list", "--ancestry-path", f"{first[0]}..{tip}").split()}
    not_on_main = mirror.git("rev-list", "--topo-order", tip, "--not", main).split()
    return next((commit for commit in not_on_main if commit not in own), None)


def _own_runs(mirror: Mirror, tip: str, base: str) -> list[str]:
    return mirror.git("log", "--reverse", f"--format=%(trailers:key={RUN_TRAILER},valueonly)", f"{base}..{tip}").split()


def _moved(
    mirror: Mirror, edited: dict[str, bytes | None], old_base: str, main: str, *, keeps_additions: bool
) -> dict[str, bytes | None]:
    """Return the changes to `main` that make the edits. No line that the owner removed comes back.

    An edit of a file that the owner removed is dropped or, with `keeps_additions`, cut down to the lines that it adds.
    """
    old, new = mirror.files(old_base).read(edited), mirror.files(main).read(edited)
    changes = {}
    for path, content in edited.items():
        was_removed = path in old and path not in new
        merged = merging.merge(old.get(path), new.get(path), content).content
        if merged != new.get(path) and (keeps_additions or not was_removed):
            changes[path] = merged
    return changes


def _moved_proposal(office: Office, review: Review, main: str) -> Proposal:
    items = standing.Items.of(office.ledger.page(), review)
    edited = {edit.path: edit.content for edit in items.edits}
    changes = _moved(office.branches, edited, office.branches.fetch(items.proposal.base), main, keeps_additions=False)
    emptied = [number for number, item in items.kept.items() if item.path in edited and item.path not in changes]
    for edit in items.edits:
        edit.content = changes.get(edit.path)
    items.proposal.base = main
    return items.recomposed(office, dropping=emptied)
