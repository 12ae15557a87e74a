"""Who a desk's owners are on GitHub, so that they can be assigned and mentioned."""

from itertools import islice

from github import GithubException, RateLimitExceededException
from github.Repository import Repository

_MOST_OWNERS = 10
"""GitHub assigns no more to one issue."""


def logins(repo: Repository) -> list[str]:
    """Return the account that owns a personal repository, or the administrators of an organization's.

    Those who were given that role on the repository itself come first, and spare the organization's owners.
    """
    if repo.owner.type != "Organization":
        return [repo.owner.login]
    return _administrators(repo, "direct") or _administrators(repo, "all")


def _administrators(repo: Repository, affiliation: str) -> list[str]:
    accounts = repo.get_collaborators(affiliation=affiliation, permission="admin")
    try:
        return [account.login for account in islice(accounts, _MOST_OWNERS) if account.type == "User"]
    except GithubException as error:
        # A personal token may be barred from the list for good, and that must not hold back the desk's work.
        if error.status in (403, 404) and not isinstance(error, RateLimitExceededException):
            return []
        raise
