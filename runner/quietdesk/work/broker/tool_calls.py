"""One run's reach into outside systems. A read is checked and passed through; a write is checked and recorded."""

import json
import threading
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from quietdesk.base import web_addresses
from quietdesk.base.errors import ToolError
from quietdesk.base.secrets import Secrets
from quietdesk.base.text import code, one_line
from quietdesk.desk.job import Job
from quietdesk.model.action import MAX_ACTIONS, Action, Mode, TargetSnapshot, capped, texts
from quietdesk.model.bundle import MAX_REMARKS, MAX_TRACE
from quietdesk.model.origins import FETCH
from quietdesk.model.tools import Arguments, Tool
from quietdesk.rules.matching import tool_names
from quietdesk.services import target_snapshots
from quietdesk.services.code.tools import ASKED
from quietdesk.services.target_snapshots import ToolReading
from quietdesk.services.tool_router import ToolRouter
from quietdesk.services.toolbox import ToolReply
from quietdesk.work.broker.fetches import FetchGuard
from quietdesk.work.coding import CodingCheckout
from quietdesk.work.origins import Origins
from quietdesk.work.shared_limits import CallAllowance

_READINGS_KEPT = 500
_MOST_WAITING_FETCHES = 10
_NEEDS_SANDBOX = 'It runs code from the repository, which needs the sandbox, and settings.toml has isolation = "host".'


class ToolCalls:
    def __init__(
        self,
        tool_router: ToolRouter,
        job: Job,
        mode: Mode,
        allowance: CallAllowance,
        secrets: Secrets,
        origins: Origins,
    ) -> None:
        self.role = tool_router.role
        self.job = job
        self.tools: list[Tool] = []
        self.systems: dict[str, str] = {}
        self.actions: list[Action] = []
        self.remarks: list[str] = []
        self.trace: list[str] = []
        self.calls = Counter[str]()
        self.origins = origins
        self.fetches = FetchGuard(tool_router.role, mode, origins)
        self._tool_router = tool_router
        self._mode = mode
        self._allowance = allowance
        self._secrets = secrets
        self._readings: list[ToolReading] = []
        self._workshop: CodingCheckout | None = None
        self._lock = threading.Lock()

    def open(self) -> None:
        """Learn what is on offer. A system that does not answer is noted, and the run goes on without it."""
        for system in (each for each in self.role.systems(self.job) if not each.is_connector):
            try:
                self.tools += [
                    tool for tool in self._tool_router.tools(system) if self.role.offers(self.job, tool.name)
                ]
                self.systems[system.name] = ""
            except ToolError as error:
                self.systems[system.name] = str(error)

    def check_out(self, private: Sequence[Path], stop: threading.Event, *, sandboxed: bool) -> None:
        """Clone and set up the role's repository, if this run is offered it. `private` are the folders to hide."""
        if self._workshop or not any(tool.name == ASKED.name for tool in self.tools):
            return
        self.tools = [tool for tool in self.tools if tool.name != ASKED.name]
        try:
            if not sandboxed:
                raise ToolError(_NEEDS_SANDBOX)
            self._workshop = CodingCheckout(self._tool_router.code(), self._secrets, private, stop)
            self.tools.append(ASKED)
            self.origins.has_read_private = True
        except ToolError as error:
            self.systems["code"] = one_line(self._secrets.redact(str(error)), 1000)

    @property
    def checkout(self) -> Path | None:
        """The folder that the agent sees as /code."""
        return self._workshop.root if self._workshop else None

    @property
    def briefing(self) -> str:
        """What the prompt must say of the checkout; empty if there is none."""
        return self._workshop.briefing if self._workshop else ""

    @property
    def read(self) -> list[str]:
        """What its tools have given it, with any JSON's escapes undone."""
        return [text for reading in self._readings for text in _unescaped(reading.reply)]

    def close(self) -> None:
        if self._workshop:
            self._workshop.close()

    def is_write(self, tool: Tool) -> bool:
        return self._tool_router.is_write(tool.name)

    def remark(self, text: str) -> None:
        if (text := one_line(self._secrets.redact(text), 600)) not in self.remarks and len(self.remarks) < MAX_REMARKS:
            self.remarks.append(text)

    def note(self, name: str, arguments: Arguments) -> None:
        """For `quietdesk why`."""
        if len(self.trace) < MAX_TRACE - 1:
            self.trace.append(
                one_line(self._secrets.redact(" ".join([name, *islice(texts(list(arguments.values())), 20)])), 160)
            )
        elif len(self.trace) < MAX_TRACE:
            self.trace.append("and more")

    def call(self, tool: Tool, arguments: Arguments) -> str:
        if self._workshop and tool.name == ASKED.name:
            return self._propose(self._workshop, arguments)
        arguments = self._tool_router.with_defaults(tool.name, arguments)
        write = self.is_write(tool)
        self._check(tool.name, arguments, write=write)
        self._tool_router.validate(tool.name, arguments)
        if tool.name == FETCH and (why := self.fetches.admit(arguments["url"])):
            return self._queue_fetch(arguments | {"url": web_addresses.as_sent(arguments["url"])}, why)
        if not write:
            self.count(tool.name, write=False)
            self.note(tool.name, arguments)
            return self._read(tool.name, arguments).reply
        # Agents repeat a call whose effect they cannot see, and a CLI may resend one.
        with self._lock:
            if any((each.tool, each.arguments) == (tool.name, arguments) for each in self.actions):
                return "That very call is already queued."
            self._check_room()
            target, about = self._tool_router.target(tool.name, arguments)
            seen = self._witness(tool.name, arguments, target)
            self.count(tool.name, write=True)
            self.actions.append(Action(tool=tool.name, arguments=arguments, about=about, target_snapshot=seen))
        return f"Queued, not done. {self._fate(tool.name)} Reads will not show it, and it has no id yet."

    def connector(self, name: str, arguments: Arguments) -> None:
        """Raises unless the CLI may call a connector of its own. Such a write cannot be kept for later."""
        write = self.role.is_write(name, read_only=tool_names.looks_like_a_read(name))
        self._check(name, arguments, write=write)
        action = Action(tool=name, arguments=arguments)
        if write and not (self._mode == "live" and self.role.authority.decides_alone(name)):
            self.remark(f"Would do: {action}")
            raise ToolError("Not done: this write needs the owner. Say in your result what you would have done.")
        self.count(name, write=write)
        self.origins.has_read_private = True
        if write:
            self.remark(f"Let through to the CLI's own connector: {action}")

    def count(self, name: str, *, write: bool) -> None:
        self._deny(name, self._allowance.take(name, write=write))
        self.calls[name] += 1

    def _queue_fetch(self, arguments: Arguments, why: str) -> str:
        self._check(FETCH, arguments, write=True)
        with self._lock:
            waiting = [action.arguments for action in self.actions if action.tool == FETCH]
            if arguments in waiting:
                return "That very call is already queued."
            if len(waiting) == _MOST_WAITING_FETCHES:
                raise ToolError(f"Not fetched. {why} {_MOST_WAITING_FETCHES} such fetches are queued already.")
            self._check_room()
            self.count(FETCH, write=True)
            self.actions.append(Action(tool=FETCH, arguments=arguments, about=why))
        woken = "" if self._mode == "dry-run" else " If they approve, you are woken with the page."
        instead = "An address copied exactly from a search result, a page or the owner's words needs no approval."
        advice = "" if self.origins.has_read_private else f" {instead}"
        return f"Queued, not fetched. {why} {self._fate(FETCH)}{woken}{advice}"

    def _propose(self, workshop: CodingCheckout, words: Arguments) -> str:
        """A run has one checkout and so one pull request: a later call takes the place of an earlier one."""
        name = ASKED.name
        self._tool_router.fit(ASKED, words)
        arguments = workshop.proposal(words)
        self._check(name, arguments, write=True)
        workshop.test()
        action = Action(tool=name, arguments=arguments, about=self._tool_router.target(name, arguments)[1])
        with self._lock:
            earlier = next((index for index, each in enumerate(self.actions) if each.tool == name), None)
            if earlier is None:
                self._check_room()
                self.count(name, write=True)
                self.actions.append(action)
            else:
                self.actions[earlier] = action
        return f"Queued, not done{'' if earlier is None else ', in place of your earlier call'}. {self._fate(name)}"

    def _check_room(self) -> None:
        if len(self.actions) == MAX_ACTIONS:
            raise ToolError(f"One run can queue {MAX_ACTIONS} actions at most. Leave the rest for the next.")

    def _check(self, name: str, arguments: Arguments, *, write: bool) -> None:
        try:
            sent = json.dumps(capped(arguments), ensure_ascii=False).encode()
        except ValueError as error:
            raise ToolError(str(error)) from None
        # In a write, a secret blocks the whole run once it ends.
        leak = None if write else self._secrets.found_in(sent)
        self._deny(
            name, f"It holds the secret {leak}." if leak else self.role.denial(self.job, name, arguments, write=write)
        )

    def _deny(self, name: str, why: str | None) -> None:
        if why:
            self.remark(f"Denied {code(name)}. {why}")
            raise ToolError(why)

    def _read(self, name: str, arguments: Arguments) -> ToolReading:
        if name != FETCH:  # A call that fails may still be stored, and its error can tell the agent something private.
            self.origins.has_read_private = True
            self.origins.saw_private(texts(arguments), [])
        reading = ToolReading(name, arguments, self._tool_router.call(name, arguments))
        if name == FETCH:
            self.origins.saw_public(_unescaped(reading.reply))
        else:
            self.origins.saw_private(texts(arguments), _unescaped(reading.reply))
        self._readings = [*self._readings, reading][-_READINGS_KEPT:]
        return reading

    def _witness(self, name: str, arguments: Arguments, target: tuple[str, Arguments] | None) -> TargetSnapshot | None:
        if target is None:
            return target_snapshots.among(self._readings, name, arguments)
        if read := next((each for each in reversed(self._readings) if (each.tool, each.arguments) == target), None):
            return read.witness()
        if not self.role.denial(None, *target, write=False):
            with suppress(ToolError):  # A target that is too large to read can still be acted on.
                return self._read(*target).witness()
        return None

    def _fate(self, name: str) -> str:
        if self._mode == "live" and self.role.authority.decides_alone(name):
            return "It will be performed after this run."
        return (
            "The owner will only be shown it." if self._mode == "dry-run" else "It will wait for the owner's approval."
        )


def _unescaped(reply: str) -> list[str]:
    """Return a tool's reply and, if it is JSON, each text inside it."""
    if isinstance(reply, ToolReply) and reply.records and reply.endswith(reply.records):
        return [*_unescaped(reply.former), *_unescaped(reply.records)]
    with suppress(ValueError, RecursionError):
        return [reply, *texts(json.loads(reply))]
    return [reply]
