"""One call of an agent CLI: set up its broker and its isolation, run it, and read what it says."""

import math
import shlex
import shutil
import tempfile
import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path

from quietdesk.backends import BACKENDS, install
from quietdesk.backends.base import AgentCall, AgentReply, Backend
from quietdesk.base.secrets import Secrets
from quietdesk.base.text import one_line
from quietdesk.desk.job import Job
from quietdesk.desk.settings import Settings
from quietdesk.work import agent_process, broker, failure_causes, sandbox
from quietdesk.work.broker.meter import Meter
from quietdesk.work.broker.model_proxy import ModelProxy
from quietdesk.work.broker.session import Session
from quietdesk.work.broker.tool_calls import ToolCalls

OVER_BUDGET = "It spent all that the limits in BOUNDARIES.md left for it."
_FROM_HOST = ("PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "TMPDIR", "CLAUDE_CONFIG_DIR", "CODEX_HOME")
_TO_GET_OUT = (
    "HTTPS_PROXY",
    "https_proxy",
    "SSL_CERT_FILE",
    "NODE_EXTRA_CA_CERTS",
    "DBUS_SESSION_BUS_ADDRESS",
)


@dataclass(frozen=True)
class Prompt:
    system: str
    text: str


@dataclass(frozen=True)
class Agent:
    env: Mapping[str, str]
    secrets: Secrets
    settings: Settings
    desk_root: Path
    stop: threading.Event
    on_spend: Callable[[float], None] = lambda dollars: None
    """Told of each change in what a call has cost, in dollars, while the call runs."""

    def session(self, tool_calls: ToolCalls | None, root: Path) -> Session:
        """Call it once `hands` is open. It also readies the checkout, which depends on the isolation."""
        sandboxed = self.settings.isolation == "sandbox"
        if tool_calls:
            tool_calls.check_out(self._private, self.stop, sandboxed=sandboxed)
        return Session(tool_calls, root, sandbox.ROOT if sandboxed else root)

    def ask(self, job: Job, prompt: Prompt, session: Session, timeout: timedelta, dollars: float) -> AgentReply:
        """Run the job's backend in the session's folder. Raises DeskError only if the CLI cannot be started."""
        backend, sandboxed = BACKENDS[job.backend], self.settings.isolation == "sandbox"
        upstream, meter = backend.upstream(self.env, job.model), Meter(self.settings.prices, dollars, self.on_spend)
        root, role = session.root, session.tool_calls and session.tool_calls.role
        code = session.tool_calls.checkout if session.tool_calls else None
        search = bool(role and backend.SEARCH and role.may_search(job, hooked=backend.SEARCH == "hooked"))
        connectors = bool(role and not sandboxed and any(each.is_connector for each in role.systems(job)))
        if sandboxed and not upstream:
            return AgentReply(fault=f"The work job was not given {' or '.join(backend.KEYS)}. Pass it in the workflow.")
        program = install.program(backend.PACKAGE, self.env)
        with ExitStack() as stack:
            config = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="quietdesk-run-"))).resolve()
            proxy = ModelProxy(upstream, meter, self.secrets, tools=bool(role), search=search) if upstream else None
            if proxy:
                stack.enter_context(closing(proxy))
            server = stack.enter_context(broker.serving(session, proxy, config / sandbox.SOCKET if sandboxed else None))
            inside, port = (sandbox.CONFIG, sandbox.PORT) if sandboxed else (config, server.server_address[1])
            hook = [str(sandbox.PYTHON), "-IS", str(inside / "hook.py"), str(port), str(inside / "token")]
            call = AgentCall(
                root=sandbox.ROOT if sandboxed else root,
                config=inside,
                system=prompt.system,
                model=job.model,
                broker=f"http://127.0.0.1:{port}",
                token=server.token,
                upstream=upstream,
                hook=shlex.join(hook),
                sandboxed=sandboxed,
                tools=bool(role),
                search=search,
                connectors=connectors,
                dollars=dollars,
                folders=(sandbox.CODE,) if code else (),
            )
            launch = backend.launch(call)
            _furnish(config, launch.files | {"token": server.token})
            (root / job.workdir).mkdir(parents=True, exist_ok=True)
            command = [str(program), *launch.args]
            if sandboxed:
                command = sandbox.wrap(
                    command, self.env, root=root, workdir=job.workdir, config=config, private=self._private, code=code
                )
            env = (sandbox.ENV if sandboxed else self._host_env()) | launch.env | {"TZ": self.settings.timezone.key}
            # A CLI with its own sign-in tells its cost only at the end. Until then it may have spent all that it can.
            unmetered = dollars if upstream is None and dollars < math.inf else 0.0
            self.on_spend(unmetered)
            ended = agent_process.run(
                command, env, root / job.workdir, launch.preamble + prompt.text, timeout, self.stop
            )
        reply = _judged(backend, ended, session, proxy)
        if meter.refused or reply.spent_all:
            reply = replace(reply, fault=OVER_BUDGET)
        usage = meter.total(reply, reply.model or job.model)
        if upstream is None:
            self.on_spend(usage.cost - unmetered)
        return replace(reply, usage=usage)

    @property
    def _private(self) -> list[Path]:
        return [self.desk_root, Path.home()]

    def _host_env(self) -> dict[str, str]:
        kept = {name: self.env[name] for name in (*_FROM_HOST, *_TO_GET_OUT) if name in self.env}
        return kept | {"NO_PROXY": "127.0.0.1,localhost"}


def _furnish(config: Path, files: Mapping[str, str]) -> None:
    shutil.copy(Path(__file__).parent / "inside" / "hook.py", config)
    for name, text in files.items():
        (config / name).write_text(text, "utf-8", errors="replace")


def _judged(backend: Backend, ended: agent_process.AgentExit, session: Session, proxy: ModelProxy | None) -> AgentReply:
    try:
        reply = backend.read(ended.output)
    except (ValueError, TypeError, AttributeError, KeyError):
        reply = AgentReply(fault="Its output is not in the form that the pinned version has.")
    if reply is None:
        reply = AgentReply(fault=f"It stopped (exit {ended.code}) without a result. {ended.errors[-1000:]}")
    elif ended.code and not reply.fault:
        reply = replace(reply, fault=f"It exited with {ended.code}. {ended.errors[-1000:]}")
    if ended.stopped:
        return replace(reply, fault=ended.stopped)
    if reply.fault and proxy and proxy.failure:
        return replace(reply, fault=failure_causes.of_request(proxy.upstream, *proxy.failure))
    if not session.gate_loaded and (not reply.fault or "desk's gate" in reply.fault):
        pin = f"{backend.PACKAGE.name} {backend.PACKAGE.version}"
        return replace(
            reply,
            fault=f"{backend.TITLE} did not load the desk's gate, so the run does not count. Use {pin}.",
        )
    return replace(reply, fault=reply.fault and f"{backend.TITLE}: {one_line(reply.fault, 1500)}")
