"""The SDK's OAuth client, with the vault as its store."""

from mcp.client.oauth import OAuthApp, OAuthError, OAuthStore, StoredTokens, StoreKey, Tokens, UserAuth

from quietdesk.base.errors import ToolError
from quietdesk.base.secrets import Secrets
from quietdesk.model.tools import Server
from quietdesk.services.mcp.vault import Vault


def authorizer(server: Server, store: OAuthStore) -> UserAuth:
    """Return a server's OAuth client. With no authorization handler, it refreshes tokens but starts no sign-in."""
    try:
        return OAuthApp("Quietdesk", store=store).auth(server.url, user_id="owner")
    except OAuthError:
        raise ToolError(f"The url of the MCP server {server.name} is not a web address. Correct mcp.json.") from None


class VaultStore:
    """Holds the SDK's one record for a server: tokens, expiry, token endpoint and client registration.

    The SDK also writes its lock and its failures into that record. Those stay in memory: in the ledger, the failure
    of a process that lost a race to refresh would replace the winner's tokens.
    """

    def __init__(self, server: Server, vault: Vault, secrets: Secrets) -> None:
        self._server = server
        self._vault = vault
        self._secrets = secrets
        self._mark_secret(self._record())

    async def get(self, key: StoreKey, /) -> str | None:
        value = self._record() if key.kind == "tokens" else None
        self._mark_secret(value)
        return value

    async def compare_and_set(self, key: StoreKey, expected: str | None, value: str | None, ttl: int | None, /) -> bool:
        if key.kind != "tokens" or value is None:
            raise ValueError("Only `quietdesk connect` starts or ends a sign-in.")
        self._mark_secret(value)
        refreshed = _tokens(value) != _tokens(expected)
        return self._vault.swap(self._server.name, self._server.url, expected, value, lasting=refreshed)

    def _record(self) -> str | None:
        return self._vault.get(self._server.name, self._server.url)

    def _mark_secret(self, value: str | None) -> None:
        """Have every token of a record redacted from now on."""
        tokens = _tokens(value)
        if not tokens:
            return
        client_secret = tokens.client.client_secret if tokens.client else None
        for secret in (tokens.access_token, tokens.refresh_token, tokens.extra.get("id_token"), client_secret):
            if isinstance(secret, str):
                self._secrets.add(f"{self._server.name} sign-in", secret)


def _tokens(value: str | None) -> Tokens | None:
    return StoredTokens.model_validate_json(value).tokens if value else None
