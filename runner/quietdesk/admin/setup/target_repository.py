"""The repository that setup works on, and the proof that it may: it is private, and it is this desk's or empty."""

import re
from contextlib import closing
from functools import cached_property

from quietdesk.base.errors import DeskError
from quietdesk.base.git import GitError, git, succeeds
from quietdesk.base.git.mirror import Mirror, Remote
from quietdesk.base.text import one_line
from quietdesk.context import Context
from quietdesk.ledger.branch import BRANCH
from quietdesk.services.github import admin, owner_token
from quietdesk.services.github.admin import Admin
from quietdesk.services.github.conventions import api_url
from quietdesk.services.github.pygithub_client import GitHubClient

CHOSEN = "quietdesk.repository"
"""In the git config: the name that a setup chose, so that one that was cut short goes on with it."""
_NAME = re.compile(r"[\w-]{1,39}/(?!\.+\Z)[\w.-]{1,100}(?<!\.git)", re.ASCII)
_ANOTHER = "Choose a new name with --repo."
SCOPE_FIX = "Run `gh auth refresh --scopes workflow`, or make a token with the scopes `repo` and `workflow`."


class TargetRepository:
    """Making one changes nothing."""

    def __init__(self, ctx: Context, wanted: str) -> None:
        self._ctx = ctx
        self._root = ctx.checkout.root
        self._token = owner_token.find(ctx.env)
        ctx.secrets.add("GITHUB_TOKEN", self._token)
        client = GitHubClient(api_url(ctx.env), self._token)
        self.branch = ctx.checkout.default_branch()
        self.origin = ctx.checkout.origin()
        self.account = admin.account(client)
        self._require_scope("repo")
        self.name = self._name(wanted)
        self.admin = Admin(client, self.name)
        self.exists = self.admin.read() is not None
        self.heads: dict[str, str] = {}
        self.behind = False
        """Whether GitHub has commits that this folder lacks."""
        if self.exists:
            self._require_usable()
            self._require_this_desk()
        elif self.origin:
            fix = "If it is gone, run `git remote remove origin`. Otherwise give the token access to it."
            raise DeskError(f"This desk's origin names {self.name}, which GitHub does not show to this token.", fix)
        if not self.heads:
            self._require_scope("workflow")

    @cached_property
    def mirror(self) -> Mirror:
        """Pushes go through this, so the token is never in the desk's own git config."""
        remote = Remote(self.admin.repository.clone_url, self._token)
        return self._ctx.enter_context(closing(Mirror(remote, shallow=False)))

    def create(self) -> str:
        git(self._root, "config", CHOSEN, self.name)
        self.admin.create(self.account.login)
        self._require_usable()
        return self.admin.repository.pages.home

    def tip(self, branch: str = "") -> str:
        """In this folder; empty if there is no such branch."""
        return self._ctx.checkout.tip(branch or self.branch)

    def load(self, *refs: str) -> None:
        """Copy this folder's refs into the mirror."""
        options = ("--quiet", "--no-tags", "--update-shallow")
        self.mirror.git("fetch", *options, str(self._ctx.checkout.git_dir), *(f"+{ref}:{ref}" for ref in refs))

    def _require_scope(self, scope: str) -> None:
        if self.account.scopes is not None and scope not in self.account.scopes:
            why = "see a private repository" if scope == "repo" else "push a workflow"
            raise DeskError(f"The token lacks the scope `{scope}`, without which it cannot {why}.", SCOPE_FIX)

    def _name(self, wanted: str) -> str:
        named = wanted and (wanted if "/" in wanted else f"{self.account.login}/{wanted}")
        if self.origin:
            name = self._ctx.github or "/".join(re.split("[/:]", _bare(self.origin))[-2:])
            if named and named.lower() != name.lower():
                fix = "Leave out --repo, or first run `git remote remove origin`."
                raise DeskError(f"This desk's origin is {one_line(name)}, not {one_line(named)}.", fix)
        else:
            folder = re.sub(r"[^\w.-]+", "-", self._root.name, flags=re.ASCII).strip("-.") or "desk"
            name = named or git(self._root, "config", "--default", f"{self.account.login}/{folder}", CHOSEN)
        if not _NAME.fullmatch(name):
            fix = "Give --repo as NAME or OWNER/NAME, in letters, digits, dots and dashes."
            raise DeskError(f'"{one_line(name, 80)}" cannot name a repository on GitHub.', fix)
        return name

    def _require_usable(self) -> None:
        found = self.admin.repository
        elsewhere = "For a desk of your own, run `quietdesk init DIR`." if self.origin else _ANOTHER
        if found.visibility != "private":
            fix = f"Make it private at {found.pages.settings} if it is this desk's. {elsewhere}"
            raise DeskError(f"{found.name} is {found.visibility}, so setup leaves it alone.", fix)
        if found.name.lower() != self.name.lower():
            fix = f"Run `git remote set-url origin {found.clone_url}`, then `quietdesk adopt`."
            raise DeskError(f"{self.name} has been renamed {found.name}.", fix if self.origin else _ANOTHER)
        if found.is_template or found.archived:
            raise DeskError(f"{found.name} is {'archived' if found.archived else 'a template'}.", elsewhere)
        if not found.administered:
            raise DeskError(f"{self.account.login} is not an admin of {found.name}.", "Ask one to run setup.")
        if self.origin and not self._ctx.github and _bare(self.origin).lower() != _bare(found.clone_url).lower():
            fix = "To move the desk, first run `git remote rename origin old`."
            raise DeskError("This desk's origin is not on this GitHub.", fix)

    def _require_this_desk(self) -> None:
        listed = (line.split("\t") for line in self.mirror.git("ls-remote", "--heads", "origin").splitlines())
        self.heads = {ref.removeprefix("refs/heads/"): commit for commit, ref in listed}
        if not self.heads:
            return
        found, theirs, ours = self.admin.repository, self.heads.get(self.branch), self.tip()
        if not (theirs and succeeds(self._root, "merge-base", "--is-ancestor", theirs, ours)):
            # Desks that were cloned from one source share history, so that alone proves nothing without `origin`.
            if not (theirs and self.origin and (common := self._common(ours))):
                fix = f"{_ANOTHER} If it is a desk, clone it and run setup there."
                raise DeskError(f"{found.name} already holds something that is not this desk.", fix)
            if common != ours:
                fix = "Run `git pull --rebase`."
                raise DeskError(f"This folder and {found.name} each have commits that the other lacks.", fix)
            self.behind = True
        if found.default_branch != self.branch:
            ledger = " That is the ledger." if found.default_branch == BRANCH else ""
            fix = f"Make {self.branch} the default at {found.pages.settings}."
            raise DeskError(f"The default branch of {found.name} is {found.default_branch}.{ledger}", fix)

    def _common(self, ours: str) -> str:
        self.load(f"refs/heads/{self.branch}")
        self.mirror.git("fetch", "--quiet", "--no-tags", "--no-filter", "origin", f"refs/heads/{self.branch}")
        try:
            return self.mirror.git("merge-base", ours, "FETCH_HEAD")
        except GitError:
            return ""


def _bare(url: str) -> str:
    return url.rstrip("/").removesuffix(".git")
