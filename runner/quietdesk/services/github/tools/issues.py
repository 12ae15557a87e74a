"""Issues and pull requests: lists, threads, and the three writes."""

from typing import Any

from quietdesk.base.text import clip, one_line, printable
from quietdesk.model.tools import Arguments
from quietdesk.services.github.conventions import marked
from quietdesk.services.github.tools.api import RepositoryApi
from quietdesk.services.toolbox import compact, filled

_LISTED = 50
_COMMENTS = 15
_BODY = 20_000
_COMMENT = 4000


def list_issues(api: RepositoryApi, arguments: Arguments) -> str:
    filters: Arguments = {name: arguments[name] for name in ("creator", "assignee") if name in arguments}
    if "labels" in arguments:
        filters["labels"] = ",".join(arguments["labels"])
    if "since" in arguments:
        filters["since"] = f"{arguments['since']}T00:00:00Z"
    items, next_page = _listed(api, "issues", arguments, filters)
    issues = [
        _summary(item) | {"updated": item["updated_at"], "comments": item["comments"]}
        for item in items
        if "pull_request" not in item
    ]
    return compact({"repo": api.repository, "next_page": next_page, "issues": issues})


def list_pulls(api: RepositoryApi, arguments: Arguments) -> str:
    items, next_page = _listed(api, "pulls", arguments, {})
    pulls = [_pull(item) | {"updated": item["updated_at"]} for item in items]
    return compact({"repo": api.repository, "next_page": next_page, "pulls": pulls})


def get_issue(api: RepositoryApi, arguments: Arguments) -> str:
    """This reply tells whether an action's target changed. It has no time of update, which a mere mention moves."""
    number, page = int(arguments["number"]), int(arguments.get("page", 1))
    issue = api.get("issues", number)
    comments, more = api.page("issues", number, "comments", per_page=_COMMENTS, page=page)
    return compact(
        _summary(issue)
        | {
            "is_pull": "pull_request" in issue or None,
            "url": issue["html_url"],
            "body": _text(issue, _BODY) if page == 1 else None,
            "total_comments": issue["comments"],
            "next_page": page + 1 if more else None,
            "comments": [{"by": _author(c), "at": c["created_at"], "body": _text(c, _COMMENT)} for c in comments],
        }
    )


def get_pull(api: RepositoryApi, arguments: Arguments) -> str:
    pull = api.get("pulls", int(arguments["number"]))
    facts = {
        name: pull[name] for name in ("mergeable", "commits", "changed_files", "additions", "deletions", "comments")
    }
    reviewers = [user["login"] for user in pull.get("requested_reviewers") or ()] or None
    more = {"head": pull["head"]["sha"], "awaits_review_by": reviewers, "url": pull["html_url"]}
    return compact(_pull(pull) | facts | more | {"body": _text(pull, _BODY)})


def comment(api: RepositoryApi, arguments: Arguments) -> str:
    made = api.write("POST", "issues", int(arguments["number"]), "comments", body={"body": marked(arguments["body"])})
    return f"Commented: {made['html_url']}"


def label(api: RepositoryApi, arguments: Arguments) -> str:
    number, name = int(arguments["number"]), arguments["label"]
    if arguments.get("remove"):
        api.write("DELETE", "issues", number, "labels", name)
        return f"Removed the label {name} from {api.repository}#{number}."
    api.write("POST", "issues", number, "labels", body={"labels": [name]})
    return f"Added the label {name} to {api.repository}#{number}."


def create_issue(api: RepositoryApi, arguments: Arguments) -> str:
    fields = {name: arguments[name] for name in ("title", "labels") if name in arguments}
    made = api.write("POST", "issues", body=fields | {"body": marked(arguments["body"])})
    return f"Opened {api.repository}#{made['number']}: {made['html_url']}"


def headline(api: RepositoryApi, arguments: Arguments) -> str:
    issue = api.get("issues", int(arguments["number"]))
    return f"{api.repository}#{issue['number']}: {one_line(issue['title'])}"


def _listed(api: RepositoryApi, kind: str, arguments: Arguments, filters: Arguments) -> tuple[list[Any], int | None]:
    page, state = int(arguments.get("page", 1)), arguments.get("state", "open")
    items, more = api.page(kind, state=state, sort="updated", direction="desc", per_page=_LISTED, page=page, **filters)
    return items, page + 1 if more else None


def _summary(item: Any) -> dict[str, Any]:
    return filled(
        {
            "number": item["number"],
            "title": one_line(item["title"]),
            "state": "merged" if item.get("pull_request", item).get("merged_at") else item["state"],
            "by": _author(item),
            "created": item["created_at"],
            "labels": sorted(each["name"] for each in item["labels"]) or None,
            "assignees": sorted(user["login"] for user in item.get("assignees") or ()) or None,
        }
    )


def _pull(item: Any) -> dict[str, Any]:
    sides = {"branch": item["head"]["ref"], "into": item["base"]["ref"], "draft": item.get("draft") or None}
    return _summary(item) | filled(sides)


def _author(item: Any) -> str:
    """GitHub's own name for a deleted account is ghost."""
    return str(item["user"]["login"]) if item["user"] else "ghost"


def _text(item: Any, limit: int) -> str:
    return clip(printable(item.get("body") or ""), limit)
