"""Issues and pull requests. Their time of update is left out, since a mere mention moves it."""

from collections.abc import Iterator
from typing import Any

from quietdesk.services.github.sensor.listing import Listing, is_runners
from quietdesk.services.sensing.sensor import SensorRequest, SourceRecord

_RUNNERS_MARK = "<!-- quietdesk:"


def issues(look: SensorRequest, listing: Listing) -> list[SourceRecord]:
    found = {
        issue["number"]: _thing(look, issue, comments=issue["comments"], state_reason=issue.get("state_reason"))
        for issue in _listed(look, listing, "issues")
        if "pull_request" not in issue and not (issue.get("body") or "").startswith(_RUNNERS_MARK)
    }
    return list(found.values())


def pulls(look: SensorRequest, listing: Listing) -> list[SourceRecord]:
    wanted = {label.casefold() for label in look.options.get("labels", ())}
    # Only the list of issues counts a pull request's comments.
    comments = {issue["number"]: issue["comments"] for issue in _listed(look, listing, "issues")}
    found = {
        pull["number"]: _thing(
            look,
            pull,
            comments=comments.get(pull["number"], 0),
            branch=pull["head"]["ref"],
            into=pull["base"]["ref"],
            head=pull["head"]["sha"],
            draft=bool(pull.get("draft")),
            reviewers=sorted(user["login"] for user in pull.get("requested_reviewers") or ()),
        )
        for pull in _listed(look, listing, "pulls")
        if not is_runners(pull) and wanted <= {label["name"].casefold() for label in pull["labels"]}
    }
    return list(found.values())


def _listed(look: SensorRequest, listing: Listing, path: str) -> Iterator[Any]:
    query = {"state": look.options.get("state", "open"), "sort": "created", "direction": "asc"}
    if path == "issues" and look.options.get("labels"):
        query["labels"] = ",".join(look.options["labels"])
    return listing.every(path, **query)


def _thing(look: SensorRequest, item: Any, **more: object) -> SourceRecord:
    body = item.get("body") or ""
    look.spend(len(body))
    fields = {
        "title": item["title"],
        "state": "merged" if item.get("merged_at") else item["state"],
        "by": item["user"]["login"] if item["user"] else "ghost",
        "url": item["html_url"],
        "labels": sorted(label["name"] for label in item["labels"]),
        "assignees": sorted(user["login"] for user in item.get("assignees") or ()),
        "milestone": (item.get("milestone") or {}).get("title"),
        **more,
        "body": body,
    }
    return SourceRecord(str(item["number"]), item["title"], fields)
