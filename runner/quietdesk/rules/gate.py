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
from quietdesk.rules.matching.touched_files import View
from quietdesk.rules.parsing.boundaries_file import MAX_TEXT, parse

NAME = "BOUNDARIES.md"
MAX_EVENT = 16_000_000


def judge(stdin: bytes, folder: Path | None, named: Path | None, now: float) -> str | None:
    """The denial of the call in `stdin`, or None. `folder` is the desk, and `named` the rules, if they were given."""
    if len(stdin) > MAX_EVENT:
        raise DeskError(f"The hook event is larger than {MAX_EVENT // 10**6} MB.")
    try:
        event = json.loads(stdin)
        call = hook_events.call(event)
    except (ValueError, RecursionError) as error:
        raise DeskError(f"Standard input is not a pre-tool hook event: {error}.") from None
    root, file = _located(folder, named, Path(call.cwd))
    event["cwd"] = event.get("cwd") or str(Path(folder or ".").absolute())
    call = hook_events.call(event)
    rules = _read(file, root, named)
    if rules is None:
        return None
    rates = [rate for rate in rules.rates if call.outside and rate.matches(call.name)]
    return (
        for_event(rules, event, root) or _tampering(call, root, file) or (_counted(rates, file, now) if rates else None)
    )


def report(folder: Path | None, named: Path | None) -> str:
    """What the gate holds of each bullet. It sees tool calls only, so budgets are not among them."""
    root, file = _located(folder, named, Path())
    rules = _read(file, root, named)
    if rules is None:
        return f"There is no {file}, so nothing is denied."
    budgets = {budget.entry for budget in rules.budgets}
    lines, held = [], 0
    for entry in rules.entries:
        if entry in budgets:
            lines.append(f"  line {entry.line}: not held here, as the gate sees no model calls: {entry.text}")
        elif entry.enforced:
            lines.append(f"  line {entry.line}: {entry.reading}")
            held += 1
        else:
            lines.append(f"  line {entry.line}: advice, as {entry.reading}: {entry.text}")
    warnings = [f"warning: {warning}" for warning in rules.warnings]
    return "\n".join([f"{file}: {count(held, 'rule')} enforced, {len(lines) - held} not.", *lines, *warnings])


def _located(folder: Path | None, named: Path | None, cwd: Path) -> tuple[Path, Path]:
    """The folder that path rules are relative to, and the rules file."""
    if named:
        home = named.resolve().parent
        desk = (
            home.parent if home.name == "assistant" else home.parent.parent if home.parent.name == "coworkers" else None
        )
        return folder or desk or home, named.absolute()
    starts = [folder.resolve()] if folder else [Path.cwd(), cwd.resolve()]
    above = [each for start in starts for each in (start, *start.parents)]
    desks = [each for each in above if os.path.lexists(each / "assistant" / NAME)]
    desks += [each for each in above if (each / "assistant").is_dir()]
    if not desks:
        raise DeskError(f"{starts[0]} is not in a desk.", "Name one with -C DIR, or the rules with --boundaries FILE.")
    return desks[0], desks[0] / "assistant" / NAME


def _read(file: Path, root: Path, named: Path | None) -> Rules | None:
    label = str(named or file.relative_to(root))
    try:
        with file.open(encoding="utf-8-sig") as stream:
            text = stream.read(MAX_TEXT + 1)
    except OSError as error:
        if isinstance(error, FileNotFoundError) and not named and not file.is_symlink():
            return None
        raise DeskError(f"The rules cannot be read: {error.strerror}.", file=label) from None
    except UnicodeDecodeError:
        raise DeskError("The file is not UTF-8 text.", "Save it as UTF-8.", file=label) from None
    return parse(label, text)


def _tampering(call: hook_events.HookCall, root: Path, file: Path) -> str | None:
    """Any BOUNDARIES.md is guarded, since a new one could be found ahead of this one."""
    guarded = {str(file).casefold(), str(file.resolve()).casefold()}
    for touch in View(root).touches(call, shell.commands(call.script)):
        if touch.may_write and (touch.path.casefold() in guarded or touch.path.endswith(f"/{NAME}")):
            return f"Denied, because {touch.path} holds rules, which only the owner changes."
    return None


def _counted(rates: list[Rate], file: Path, now: float) -> str | None:
    """Count a call against its rates, unless one is used up. Hooks run side by side, hence the lock."""
    import fcntl
    import hashlib

    tally = cache_dir() / "gate" / f"{hashlib.sha256(bytes(file.resolve())).hexdigest()[:16]}.json"
    tally.parent.mkdir(parents=True, exist_ok=True)
    with tally.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            stored = json.loads(tally.read_bytes()) if tally.exists() else {}
            # Each call is kept as the time at which it stops counting.
            calls = {key: live for key, ends in stored.items() if (live := [end for end in ends if end > now])}
        except (ValueError, TypeError, AttributeError):
            raise DeskError(f"The count of calls in {tally} is damaged.", "Delete it.") from None
        keys = {rate: f"{tool_names.key(rate.pattern)} per {rate.window.total_seconds():.0f} s" for rate in rates}
        for rate, key in keys.items():
            if len(calls.get(key, [])) >= rate.amount:
                return f"{rate.entry.denial()} That limit is used up for now."
        calls |= {key: [*calls.get(key, []), now + rate.window.total_seconds()] for rate, key in keys.items()}
        fresh = tally.with_suffix(".new")
        fresh.write_text(json.dumps(calls))
        fresh.replace(tally)
    return None
