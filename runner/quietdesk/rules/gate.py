"""`quietdesk gate`: BOUNDARIES.md as a pre-tool hook for an agent that Quietdesk does not run."""

import json
import os
from pathlib import Path

from quietdesk.base.errors import DeskError
from quietdesk.base.paths import cache_dir
from quietdesk.base.text import count
from quietdesk.rules import hook_events
from quietdesk.rules.boundaries import Rate, Rules
from quietdesk.rules.hook import for_event
from quietdesk.rules.matching import shell, tool_names
from quietdesk.rules.matching.touched_files import AgentFileSystem
from quietdesk.rules.parsing.boundaries_file import MAX_TEXT, parse

NAME = "BOUNDARIES.md"
MAX_EVENT = 16_000_000


def judge(stdin: bytes, desk: Path | None, rules_file: Path | None, now: float) -> str | None:
    """Return the denial of the call in `stdin`, or None. `desk` and `rules_file` are as the command line gave them."""
    if len(stdin) > MAX_EVENT:
        raise DeskError(f"The hook event is larger than {MAX_EVENT // 10**6} MB.")
    try:
        event = json.loads(stdin)
        call = hook_events.parse(event)
    except (ValueError, RecursionError) as error:
        raise DeskError(f"Standard input is not a pre-tool hook event: {error}.") from None
    root, file = _locate(desk, rules_file, Path(call.cwd))
    if not event.get("cwd"):
        event["cwd"] = str(Path(desk or ".").absolute())
        call = hook_events.parse(event)
    rules = _read_rules(file, root, rules_file)
    if rules is None:
        return None
    if denial := for_event(rules, event, root):
        return denial
    if denial := _denial_of_changing_rules(call, root, file):
        return denial
    rates = [rate for rate in rules.rates if rate.matches(call.name)]
    if call.is_outside and rates:
        return _count_call(rates, file, now)
    return None


def report(desk: Path | None, rules_file: Path | None) -> str:
    """Return what the gate enforces of each bullet. It sees tool calls only, so it enforces no budget."""
    root, file = _locate(desk, rules_file, Path())
    rules = _read_rules(file, root, rules_file)
    if rules is None:
        return f"There is no {file}, so nothing is denied."
    budget_entries = {budget.entry for budget in rules.budgets}
    lines = []
    enforced = 0
    for entry in rules.entries:
        if entry in budget_entries:
            lines.append(f"  line {entry.line}: not held here, as the gate sees no model calls: {entry.text}")
        elif entry.enforced:
            lines.append(f"  line {entry.line}: {entry.reading}")
            enforced += 1
        else:
            lines.append(f"  line {entry.line}: advice, as {entry.reading}: {entry.text}")
    summary = f"{file}: {count(enforced, 'rule')} enforced, {len(lines) - enforced} not."
    warnings = [f"warning: {warning}" for warning in rules.warnings]
    return "\n".join([summary, *lines, *warnings])


def _locate(desk: Path | None, rules_file: Path | None, agent_cwd: Path) -> tuple[Path, Path]:
    """Return the folder that path rules are relative to, and the rules file."""
    if rules_file:
        return desk or _root_for(rules_file), rules_file.absolute()
    starts = [desk.resolve()] if desk else [Path.cwd(), agent_cwd.resolve()]
    root = _nearest_desk(starts)
    return root, root / "assistant" / NAME


def _root_for(rules_file: Path) -> Path:
    """Return the desk if the rules file is a role's, and otherwise the file's own folder."""
    folder = rules_file.resolve().parent
    if folder.name == "assistant":
        return folder.parent
    if folder.parent.name == "coworkers":
        return folder.parent.parent
    return folder


def _nearest_desk(starts: list[Path]) -> Path:
    """Return the first desk at or above one of `starts`. One that has rules comes before one that has none."""
    candidates = [folder for start in starts for folder in (start, *start.parents)]
    with_rules = [folder for folder in candidates if os.path.lexists(folder / "assistant" / NAME)]
    with_assistant = [folder for folder in candidates if (folder / "assistant").is_dir()]
    desks = with_rules + with_assistant
    if not desks:
        raise DeskError(f"{starts[0]} is not in a desk.", "Name one with -C DIR, or the rules with --boundaries FILE.")
    return desks[0]


def _read_rules(file: Path, root: Path, named_as: Path | None) -> Rules | None:
    """Return the rules in `file`, or None if the desk has none. A file that the command line named must exist."""
    label = str(named_as or file.relative_to(root))
    try:
        with file.open(encoding="utf-8-sig") as stream:
            text = stream.read(MAX_TEXT + 1)
    except OSError as error:
        if isinstance(error, FileNotFoundError) and not named_as and not file.is_symlink():
            return None
        raise DeskError(f"The rules cannot be read: {error.strerror}.", file=label) from None
    except UnicodeDecodeError:
        raise DeskError("The file is not UTF-8 text.", "Save it as UTF-8.", file=label) from None
    return parse(label, text)


def _denial_of_changing_rules(call: hook_events.HookCall, root: Path, file: Path) -> str | None:
    """Deny a write to the rules file, and to any BOUNDARIES.md, since a new one could be found ahead of this one."""
    spellings = {str(file).casefold(), str(file.resolve()).casefold()}
    for touched in AgentFileSystem(root).touched_files(call, shell.commands(call.script)):
        holds_rules = touched.path.casefold() in spellings or touched.path.endswith(f"/{NAME}")
        if touched.may_write and holds_rules:
            return f"Denied, because {touched.path} holds rules, which only the owner changes."
    return None


def _count_call(rates: list[Rate], rules_file: Path, now: float) -> str | None:
    """Count a call against its rates and return None, or return a denial if one of them is used up."""
    import fcntl
    import hashlib

    digest = hashlib.sha256(bytes(rules_file.resolve())).hexdigest()[:16]
    counts_file = cache_dir() / "gate" / f"{digest}.json"
    counts_file.parent.mkdir(parents=True, exist_ok=True)
    with counts_file.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Hooks run side by side.
        expiries = _read_expiries(counts_file, now)
        updated = dict(expiries)
        for rate in rates:
            seconds = rate.window.total_seconds()
            key = f"{tool_names.key(rate.pattern)} per {seconds:.0f} s"
            earlier = expiries.get(key, [])
            if len(earlier) >= rate.amount:
                return f"{rate.entry.denial()} That limit is used up for now."
            updated[key] = [*earlier, now + seconds]
        new_file = counts_file.with_suffix(".new")
        new_file.write_text(json.dumps(updated))
        new_file.replace(counts_file)
    return None


def _read_expiries(counts_file: Path, now: float) -> dict[str, list[float]]:
    """Return the calls that still count, by rate. Each is kept as the time at which it stops counting."""
    if not counts_file.exists():
        return {}
    expiries = {}
    try:
        for key, stored in json.loads(counts_file.read_bytes()).items():
            unexpired = [expiry for expiry in stored if expiry > now]
            if unexpired:
                expiries[key] = unexpired
    except (ValueError, TypeError, AttributeError):
        raise DeskError(f"The count of calls in {counts_file} is damaged.", "Delete it.") from None
    return expiries
