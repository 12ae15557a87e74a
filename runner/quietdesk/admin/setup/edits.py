"""The two files that setup may change and commit: the workflow's list of secrets, and who is heard on Telegram."""

from functools import partial

from quietdesk.admin import needs
from quietdesk.admin.setup.keys import SetupSecrets
from quietdesk.admin.setup.step import OwnerDialog, SetupStep
from quietdesk.base.git import git, identity
from quietdesk.context import Context
from quietdesk.desk import settings, workflow_secrets
from quietdesk.desk.fields import decode
from quietdesk.desk.load import Desk

_TOKEN = needs.CHAT_TOKENS["telegram"]


def pass_secrets(ctx: Context, desk: Desk) -> SetupStep | None:
    if not (unpassed := needs.unpassed(desk)):
        return None
    path = ctx.checkout.root / workflow_secrets.PATH

    def do() -> None:
        path.write_text(
            workflow_secrets.passing(decode(workflow_secrets.PATH, path.read_bytes()), desk.secrets), "utf-8"
        )
        _commit(ctx, workflow_secrets.PATH, "Pass the tools' secrets")

    title = f"Have the workflow pass {', '.join(unpassed)}, and commit it"
    return SetupStep(title, do, _others(ctx, workflow_secrets.PATH))


def pair(ctx: Context, desk: Desk, keys: SetupSecrets, owner: OwnerDialog, *, asking: bool) -> SetupStep | None:
    if desk.settings.telegram_user_ids:
        return None
    path = ctx.checkout.root / settings.PATH
    paired = path.exists() and settings.parse(decode(settings.PATH, path.read_bytes())).telegram_user_ids
    question = "To chat on Telegram, send /newbot to @BotFather. The bot's token"
    if not (token := keys.find(_TOKEN, question if asking or paired else "")):
        return None
    keys.take(_TOKEN, "Telegram", token)
    commit = partial(_commit, ctx, settings.PATH, "Pair with Telegram")
    if paired:
        return SetupStep(f"Commit {settings.PATH}, which says who you are on Telegram", commit, optional=True)

    def do() -> None:
        owner.pair(token)
        commit()

    details = (f"You send the bot a code. Your id goes into {settings.PATH}, which is committed.",)
    return SetupStep("Pair Telegram", do, details + _others(ctx, settings.PATH), optional=True, talks=True)


def _others(ctx: Context, path: str) -> tuple[str, ...]:
    return ("Your own edits to that file are committed with it.",) if path in ctx.checkout.uncommitted() else ()


def _commit(ctx: Context, path: str, subject: str) -> None:
    root = ctx.checkout.root
    git(root, "add", "--force", "--", path)
    git(root, *identity(root), "commit", "--quiet", "--message", subject, "--only", "--", path)
