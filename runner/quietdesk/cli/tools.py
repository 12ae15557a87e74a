"""`tools`, `secrets` and `connect`: the commands for setting up outside systems."""

import os
import webbrowser
from contextlib import closing

import click

from quietdesk.base.errors import DeskError, ToolError
from quietdesk.base.git.checkout import WorkingTree
from quietdesk.base.text import count
from quietdesk.cli import display, options
from quietdesk.desk import mcp_servers, reads_and_writes, workflow_secrets
from quietdesk.desk.fields import decode
from quietdesk.desk.load import Desk
from quietdesk.desk.role import Role
from quietdesk.desk.tool_grants import System
from quietdesk.model.task import ASSISTANT
from quietdesk.model.tools import VAULT_KEY, Tool
from quietdesk.services.mcp.vault import Vault, new_secret


@click.command()
@click.argument("name", metavar="[ROLE]", default=ASSISTANT)
@options.as_json
def tools(name: str, as_json: bool) -> None:
    """Connect to each system in TOOLS.md, and list its tools."""
    ctx = options.open_context()
    desk = ctx.desk_on_disk()
    if name not in desk.roles:
        raise DeskError(f'There is no role named "{name}".', f"There are: {', '.join(desk.roles)}.")
    role = desk.roles[name]
    vault = ctx.vault(ctx.ledger.read().state.vault)
    rows: list[dict[str, str]] = []
    with closing(ctx.tool_router(desk, name, vault)) as tool_router:
        for system in role.tool_grants.systems:
            try:
                rows += [_tool_row(role, system, tool) for tool in tool_router.tools(system)]
            except ToolError as error:
                rows.append({"name": system.name, "kind": "unavailable", "reason": str(error)})
    ctx.store_sign_ins(vault)
    if as_json:
        display.print_json(rows)
    else:
        lines = [f"{row['kind']:5}  {row['name']}  {row.get('reason', '')}".rstrip() for row in rows]
        display.say("\n".join(lines) or f"{role.folder}/TOOLS.md offers no tools.")


def _tool_row(role: Role, system: System, tool: Tool) -> dict[str, str]:
    """Return a tool's line of the list, with the reason if it is a write though it says that it reads."""
    if not role.is_write(tool.name, read_only=tool.read_only):
        return {"name": tool.name, "kind": "read"}
    row = {"name": tool.name, "kind": "write"}
    if tool.read_only and (reason := reads_and_writes.why_write(system, role.authority, role.rules, tool.name)):
        row["reason"] = reason
    return row


@click.command()
def secrets() -> None:
    """Make the workflow pass exactly the secrets that the tools use."""
    ctx = options.open_context()
    desk = ctx.desk_on_disk()
    errors = [error for error in desk.errors if not error.file.startswith("jobs/")]
    if errors:  # A broken role's secrets are not known, and would be dropped.
        raise DeskError(str(errors[0]))
    content = desk.files.read([workflow_secrets.PATH]).get(workflow_secrets.PATH)
    if not content:
        fix = "Without a workflow, set the secrets in the environment."
        raise DeskError(f"This desk has no {workflow_secrets.PATH}.", fix)
    workflow = workflow_secrets.with_secrets(decode(workflow_secrets.PATH, content), desk.secrets)
    (ctx.checkout.root / workflow_secrets.PATH).write_text(workflow, "utf-8")
    lines = _describe_secrets(desk)
    heading = f"The workflow now passes {count(len(lines), 'tool secret')}."
    if lines:
        heading += " Commit it, and add these under Settings, Secrets and variables, Actions:"
    display.say("\n".join([heading, *lines]))


def _describe_secrets(desk: Desk) -> list[str]:
    """Return a line for each secret of the tools and sensors, which says what uses it."""
    users = {}
    optional = set()
    for role in desk.roles.values():
        for name, (user, _, _) in role.secrets.items():
            users[name] = user
        for name, system in role.tool_grants.secrets.items():
            if not system.variables[name]:
                optional.add(name)
    lines = []
    for name, user in sorted(users.items()):
        mark = " (if needed)" if name in optional else ""
        lines.append(f"  {name}{mark}, for {user}")
    return lines


@click.command()
@click.argument("server")
def connect(server: str) -> None:
    """Sign in to an MCP server of assistant/mcp.json, in your browser."""
    from quietdesk.services.mcp.sign_in import connect as sign_in

    ctx = options.open_context()
    name = server.removeprefix("mcp.")
    content = WorkingTree(ctx.checkout.root).read([mcp_servers.PATH]).get(mcp_servers.PATH, b"")
    servers = mcp_servers.parse(decode(mcp_servers.PATH, content))
    if name not in servers.usable:
        fix = " ".join(map(str, servers.problems)) or f"It has: {', '.join(servers.usable) or 'none'}."
        raise DeskError(f'{mcp_servers.PATH} has no usable server named "{name}".', fix)
    _, desk = ctx.committed()
    ctx.refuse_public(desk)

    sign_ins = ctx.ledger.read().state.vault
    existing_key = os.environ.get(VAULT_KEY)
    if not existing_key and sign_ins.keys() - {name}:
        raise DeskError(f"{VAULT_KEY} is not set, and other sign-ins are kept under it.", "Set it, and try again.")
    key = existing_key or new_secret()
    vault = Vault(key, sign_ins)
    offered = sign_in(servers.usable[name], os.environ, vault, _open_in_browser)
    ctx.store_sign_ins(vault)
    display.say(
        f"Signed in to {name}, which has {count(len(offered), 'tool')}. List mcp.{name} in TOOLS.md to offer them."
    )
    if not existing_key:
        display.say(
            "\nThe sign-in is in the ledger, encrypted under a new key that is shown only now. Keep it in your "
            f"environment or, on GitHub, as an Actions secret, and run `quietdesk secrets`.\n\n  {VAULT_KEY}={key}"
        )


def _open_in_browser(url: str) -> None:
    display.say(f"Sign in at {url}")
    webbrowser.open(url)
