"""Which secrets and endpoints go to GitHub: those that the desk uses, and no other that this shell happens to hold."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from urllib.parse import urlsplit

from quietdesk.admin import needs
from quietdesk.admin.needs import ModelNeed
from quietdesk.admin.setup.step import OwnerDialog, SetupPlan, SetupStep
from quietdesk.admin.setup.target_repository import TargetRepository
from quietdesk.backends import BACKENDS, probe
from quietdesk.base.errors import DeskError
from quietdesk.context import Context
from quietdesk.desk.load import Desk
from quietdesk.services.github.admin import MAX_SECRET
from quietdesk.services.github.conventions import LOOPBACK


class SetupSecrets:
    def __init__(
        self, ctx: Context, site: TargetRepository, owner: OwnerDialog, variables: Mapping[str, str], replace: bool
    ) -> None:
        self._ctx, self._site, self._owner, self._variables, self._replace = ctx, site, owner, variables, replace
        self._stored = site.admin.secrets() if site.exists else set()
        self._values: dict[str, str] = {}
        self._users: dict[str, str] = {}
        self._endpoints: dict[str, str] = {}
        self._kept: list[str] = []

    def gather(self, plan: SetupPlan, desk: Desk) -> None:
        for model in needs.models(desk):
            self._for_model(model, desk)
        for need in needs.on_github(desk):
            if need.name in self._values:
                continue
            if need.name in self._stored and not (self._replace and self._from_shell(need.name)):
                self._kept.append(need.name)
            elif value := self.find(need.name, f"{need.name}, for {need.user}" if need.required else ""):
                self.take(need.name, need.user, value)
            elif need.required:
                plan.notes.append(f"{need.user} needs {need.name}. Set it in this shell, and run setup again.")

    def find(self, name: str, question: str) -> str:
        """In this shell or else, if there is a question, from the owner."""
        value = self._from_shell(name) or (self._owner.secret(question).strip() if question else "")
        self._ctx.secrets.add(name, value)
        return value

    def take(self, name: str, user: str, value: str) -> None:
        if len(value.encode(errors="replace")) > MAX_SECRET:
            raise DeskError(f"{name} is longer than the 48 KB that GitHub allows a secret.", "Check its value.")
        self._values[name], self._users[name] = value, user
        self._follow(needs.ENDPOINTS.get(name, ""))

    def add(self, plan: SetupPlan) -> bool:
        """Returns whether there is anything to store."""
        if self._kept:
            plan.done.append(f"Stored: {', '.join(dict.fromkeys(self._kept))}. --replace-secrets stores them afresh.")
        if self._endpoints:  # First, or a key for a gateway could be sent to the provider.
            local = " (only a self-hosted runner can reach that)"
            details = [
                f"{name} = {url}{local if urlsplit(url).hostname in LOOPBACK else ''}"
                for name, url in self._endpoints.items()
            ]
            store = partial(self._each, self._site.admin.set_variable, self._endpoints)
            plan.steps.append(SetupStep("Store this shell's endpoints as variables", store, tuple(details)))
        if self._values:
            details = [f"{name}, for {user}" for name, user in self._users.items()]
            store = partial(self._each, self._site.admin.store_secret, self._values)
            plan.steps.append(SetupStep("Store these as encrypted Actions secrets", store, tuple(details)))
        return bool(self._values or self._endpoints)

    def _for_model(self, model: ModelNeed, desk: Desk) -> None:
        backend, env = BACKENDS[model.backend], self._ctx.env
        upstream = backend.upstream(env, model.name)
        # An endpoint may need no key. One that came from this shell needs whatever key this shell has for it.
        others = {name for name, value in self._variables.items() if value != self._from_shell(name)}
        if model.runs_with({*self._stored, *self._values, *others}) and not (self._replace and upstream):
            self._kept += [name for name in model.keys if name in self._stored]
            return
        if upstream is None:
            if desk.settings.isolation == "host" and self._variables.keys() & needs.RUNNERS:
                return  # The owner's own runner may be signed in.
            key = self._owner.secret(f"A key for {model.title} ({' or '.join(model.keys)})").strip()
            if not key:
                fix = f"Set {' or '.join(model.keys)}. A CLI's sign-in on this machine does not reach GitHub."
                raise DeskError(f"There is no key for {model.title}.", fix)
            env = {**env, _kind(key, model.keys): key}
            upstream = backend.upstream(env, model.name)
            assert upstream
        try:
            probe.accepts(upstream, env)
        except probe.KeyRejected:
            raise
        except DeskError:
            pass  # GitHub's runner may reach what this machine cannot.
        self._follow(needs.ENDPOINTS[upstream.key_name])
        if env.get(upstream.key_name):
            self._ctx.secrets.add(upstream.key_name, upstream.key)
            self.take(upstream.key_name, model.title, upstream.key)

    def _follow(self, variable: str) -> None:
        """A secret goes with the endpoint that it is used at here."""
        url = self._from_shell(variable)
        if not url or url == self._variables.get(variable):
            return
        parts = None
        with suppress(ValueError):
            parts = urlsplit(url)
        if not parts or parts.scheme not in ("http", "https") or "@" in parts.netloc or parts.query:
            fix = "A variable shows in logs, so it can hold no password. Correct it, or unset it."
            raise DeskError(f"{variable} is not a plain web address.", fix)
        self._endpoints[variable] = url

    def _from_shell(self, name: str) -> str:
        return self._ctx.env.get(name, "").strip()

    @staticmethod
    def _each(store: Callable[[str, str], None], values: Mapping[str, str]) -> None:
        for name, value in values.items():
            store(name, value)


def _kind(key: str, names: list[str]) -> str:
    """The variable that a pasted key belongs in."""
    if key.startswith("sk-ant-"):
        wanted = "CLAUDE_CODE_OAUTH_TOKEN" if key.startswith("sk-ant-oat") else "ANTHROPIC_API_KEY"
    else:
        wanted = "OPENAI_API_KEY" if key.startswith("sk-") else names[0]
    if wanted not in names:
        fix = f"Give {' or '.join(names)}, or change `backend` in assistant/settings.toml and commit it."
        raise DeskError(f"That looks like {wanted}, which this desk's backend does not use.", fix)
    return wanted
