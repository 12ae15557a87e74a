"""What a desk still lacks, as far as its own workflow can see. It guides an owner who has only a browser."""

from collections.abc import Iterator
from urllib.parse import quote

from quietdesk.admin import needs
from quietdesk.base.text import code
from quietdesk.context import Context
from quietdesk.desk import settings, workflow_schedule, workflow_secrets
from quietdesk.desk.load import Desk
from quietdesk.ledger.state import State
from quietdesk.services.github.settings_pages import PULL_REQUEST_SWITCH, Pages

_REFUSED = "does not let workflows open pull requests"


def missing(ctx: Context) -> list[str]:
    """A line of Markdown for each."""
    desk, state = ctx.committed()[1], ctx.ledger.read().state
    pages = Pages(f"{ctx.env.get('GITHUB_SERVER_URL') or 'https://github.com'}/{ctx.github}")
    branch = quote(ctx.env.get("GITHUB_REF_NAME") or "main")
    lines = []
    if not desk.settings.allow_public and ctx.forge.is_public():
        lines.append(f"**Make the repository private**, at the foot of [its settings]({pages.settings}).")
    lines += _secrets(ctx, desk, pages, f"{pages.home}/edit/{branch}")
    later = list(_schedule(ctx, desk, pages, f"{pages.home}/tree/{branch}/jobs"))
    return [*dict.fromkeys(lines), *_pull_requests(state, pages, bool(lines or later)), *later]


def _secrets(ctx: Context, desk: Desk, pages: Pages, edit: str) -> Iterator[str]:
    held, unpassed = needs.held(ctx.env), needs.unpassed(desk)
    for model in needs.models(desk):
        if not model.runs_with(held) and desk.settings.isolation != "host":
            names = " or ".join(map(code, model.keys))
            yield f"**Add a key for {model.title}**: [a new secret]({pages.new_secret}) named {names}."
    for need in needs.secrets(desk):
        if need.required and need.name not in held:
            line = f"**Add {code(need.name)}**, for {code(need.user)}, as [a new secret]({pages.new_secret})."
            wiring = (
                f" In [the workflow]({edit}/{workflow_secrets.PATH}), put "
                f"`{need.name}: ${{{{ secrets.{need.name} }}}}` "
                'above each "End of tool secrets".'
            )
            yield line + wiring if need.name in unpassed else line
    if needs.CHAT_TOKENS["telegram"] in held and not desk.settings.telegram_user_ids:
        yield (
            f"**Say who you are on Telegram**: in [the settings]({edit}/{settings.PATH}), put your numeric user id "
            "in `allow_user_ids` under `[telegram]`. `quietdesk pair` finds it."
        )


def _pull_requests(state: State, pages: Pages, unfinished: bool) -> Iterator[str]:
    """A workflow may not read this switch. It learns of it only by opening a pull request."""
    tick = f'tick "{PULL_REQUEST_SWITCH}" at the foot of [the Actions settings]({pages.actions}).'
    if any(_REFUSED in trouble.message for trouble in state.troubles.values()):
        yield f"**Allow pull requests**: {tick} A result is waiting for that."
    elif unfinished and not (state.verdicts or any(review.number for review in state.reviews)):
        yield f"**Allow pull requests**, unless you have already: {tick}"


def _schedule(ctx: Context, desk: Desk, pages: Pages, jobs: str) -> Iterator[str]:
    switch = ctx.env.get(workflow_schedule.SWITCH)  # None under an older workflow, which does not say.
    if switch is None or (switch and not workflow_schedule.is_on(switch)):
        return
    if not (desk.settings.chat.home or any(job.schedules or job.watches for job in desk.jobs.values())):
        yield f"**Switch a job on**: set `enabled: true` in a file under [jobs]({jobs})."
    if not switch:
        yield (
            f"**Decide on the schedule**: add [a variable]({pages.variables}) named `{workflow_schedule.SWITCH}`, "
            f"with the value `on` or `off`. {workflow_schedule.cost(needs.workflow_text(desk), ctx.clock())} "
            f"{workflow_schedule.TERMS}"
        )
