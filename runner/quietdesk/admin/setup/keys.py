"""Which secrets and endpoints go to GitHub: those that the desk uses, and no other that this shell happens to hold."""

from collections.abc import Mapping
from urllib.parse import urlsplit

from quietdesk.admin import needs, readiness
from quietdesk.admin.needs import ModelNeed, Need
from quietdesk.admin.setup.step import OwnerDialog, SetupPlan, SetupStep
from quietdesk.admin.setup.target_repository import TargetRepository
from quietdesk.backends import BACKENDS, probe
from quietdesk.backends.base import Upstream
from quietdesk.base.errors import DeskError
from quietdesk.context import Context
from quietdesk.desk.load import Desk
from quietdesk.services.github.admin import MAX_SECRET
from quietdesk.services.github.conventions import LOOPBACK

_KEY_PREFIXES = {
    "sk-ant-oat": "CLAUDE_CODE_OAUTH_TOKEN",
    "sk-ant-": "ANTHROPIC_API_KEY",
    "sk-": "OPENAI_API_KEY",
}
"""The variable for a key that begins so. The first that fits counts."""


class SetupSecrets:
    """Collects the secrets and endpoints that GitHub lacks, and plans the steps that store them."""

    def __init__(
        self, ctx: Context, target: TargetRepository, owner: OwnerDialog, variables: Mapping[str, str], replace: bool
    ) -> None:
        """`variables` are the repository's. With `replace`, this shell's secrets are stored over GitHub's."""
        self._ctx = ctx
        self._target = target
        self._owner = owner
        self._variables = variables
        self._replace = replace
        self._on_github = target.admin.secrets() if target.exists else set()
        self._left_as_stored: list[str] = []
        self._new_secrets: dict[str, str] = {}
        self._users: dict[str, str] = {}
        self._new_endpoints: dict[str, str] = {}

    @property
    def has_any_to_store(self) -> bool:
        return bool(self._new_secrets or self._new_endpoints)

    def gather(self, plan: SetupPlan, desk: Desk) -> None:
        """Find a value for all that the desk needs. A missing model key is an error; any other gets a note."""
        for model in needs.models(desk):
            self._gather_key(model, desk)
        for secret in needs.on_github(desk):
            if secret.name not in self._new_secrets:
                self._gather_secret(secret, plan)

    def find(self, name: str, question: str) -> str:
        """Return a secret's value from this shell or else, if there is a question to ask, from the owner."""
        value = self._from_shell(name)
        if question and not value:
            value = self._owner.ask_secret(question).strip()
        self._ctx.secrets.add(name, value)
        return value

    def store_later(self, name: str, user: str, value: str) -> None:
        """Note a secret to be stored, along with its endpoint. `user` is what needs it."""
        if len(value.encode(errors="replace")) > MAX_SECRET:
            raise DeskError(f"{name} is longer than the 48 KB that GitHub allows a secret.", "Check its value.")
        self._new_secrets[name] = value
        self._users[name] = user
        self._gather_endpoint(needs.ENDPOINTS.get(name, ""))

    def add_steps(self, plan: SetupPlan) -> None:
        if self._left_as_stored:
            names = ", ".join(dict.fromkeys(self._left_as_stored))
            plan.done.append(f"Stored: {names}. --replace-secrets stores them afresh.")
        if self._new_endpoints:  # First, or a key for a gateway could be sent to the provider.
            details = tuple(_describe_endpoint(name, url) for name, url in self._new_endpoints.items())
            plan.steps.append(SetupStep("Store this shell's endpoints as variables", self._store_endpoints, details))
        if self._new_secrets:
            details = tuple(f"{name}, for {user}" for name, user in self._users.items())
            plan.steps.append(SetupStep("Store these as encrypted Actions secrets", self._store_secrets, details))

    def _gather_secret(self, secret: Need, plan: SetupPlan) -> None:
        is_replaced = self._replace and self._from_shell(secret.name)
        if secret.name in self._on_github and not is_replaced:
            self._left_as_stored.append(secret.name)
            return
        question = f"{secret.name}, for {secret.user}" if secret.required else ""
        if value := self.find(secret.name, question):
            self.store_later(secret.name, secret.user, value)
        if readiness.is_missing(secret, self._new_secrets):
            plan.notes.append(f"{secret.user} needs {secret.name}. Set it in this shell, and run setup again.")

    def _gather_key(self, model: ModelNeed, desk: Desk) -> None:
        backend = BACKENDS[model.backend]
        env = self._ctx.env
        upstream = backend.upstream(env, model.name)
        is_replaced = self._replace and upstream
        if model.runs_with(self._available_on_github()) and not is_replaced:
            self._left_as_stored += [name for name in model.keys if name in self._on_github]
            return
        if upstream is None:
            if readiness.may_be_signed_in(desk, self._variables):
                return
            env = {**env, **self._ask_for_key(model)}
            upstream = backend.upstream(env, model.name)
            assert upstream
        _refuse_rejected_key(upstream, env)
        self._gather_endpoint(needs.ENDPOINTS[upstream.key_name])
        if env.get(upstream.key_name):
            self._ctx.secrets.add(upstream.key_name, upstream.key)
            self.store_later(upstream.key_name, model.title, upstream.key)

    def _available_on_github(self) -> set[str]:
        """Return the names of the secrets and variables that a model can count on there.

        An endpoint may need no key. But one that came from this shell needs whatever key this shell has for it, so
        it does not count alone.
        """
        set_elsewhere = {name for name, value in self._variables.items() if value != self._from_shell(name)}
        return {*self._on_github, *self._new_secrets, *set_elsewhere}

    def _ask_for_key(self, model: ModelNeed) -> dict[str, str]:
        """Return the key that the owner types, under the name of its variable."""
        names = " or ".join(model.keys)
        key = self._owner.ask_secret(f"A key for {model.title} ({names})").strip()
        if not key:
            fix = f"Set {names}. A CLI's sign-in on this machine does not reach GitHub."
            raise DeskError(f"There is no key for {model.title}.", fix)
        return {_variable_for_key(key, model.keys): key}

    def _gather_endpoint(self, variable: str) -> None:
        """Note this shell's endpoint to be stored, so that a secret is used on GitHub where it is used here."""
        url = self._from_shell(variable)
        if not url or url == self._variables.get(variable):
            return
        if not _is_plain_url(url):
            fix = "A variable shows in logs, so it can hold no password. Correct it, or unset it."
            raise DeskError(f"{variable} is not a plain web address.", fix)
        self._new_endpoints[variable] = url

    def _from_shell(self, name: str) -> str:
        return self._ctx.env.get(name, "").strip()

    def _store_endpoints(self) -> None:
        for name, url in self._new_endpoints.items():
            self._target.admin.set_variable(name, url)

    def _store_secrets(self) -> None:
        for name, value in self._new_secrets.items():
            self._target.admin.store_secret(name, value)


def _refuse_rejected_key(upstream: Upstream, env: Mapping[str, str]) -> None:
    try:
        probe.is_key_accepted(upstream, env)
    except probe.KeyRejected:
        raise
    except DeskError:
        pass  # GitHub's runner may reach what this machine cannot.


def _is_plain_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    return parts.scheme in ("http", "https") and "@" not in parts.netloc and not parts.query


def _describe_endpoint(name: str, url: str) -> str:
    if urlsplit(url).hostname in LOOPBACK:
        return f"{name} = {url} (only a self-hosted runner can reach that)"
    return f"{name} = {url}"


def _variable_for_key(key: str, usable: list[str]) -> str:
    """Return the variable that a pasted key belongs in, which must be one of `usable`."""
    variable = next((name for prefix, name in _KEY_PREFIXES.items() if key.startswith(prefix)), usable[0])
    if variable not in usable:
        fix = f"Give {' or '.join(usable)}, or change `backend` in assistant/settings.toml and commit it."
        raise DeskError(f"That looks like {variable}, which this desk's backend does not use.", fix)
    return variable
