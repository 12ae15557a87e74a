"""Reading a bullet that sets a budget or a rate."""

import re
from datetime import timedelta

from quietdesk.base.text import code, count
from quietdesk.rules.boundaries import EVERY_TOOL, Budget, Period, Rate, Rules
from quietdesk.rules.matching import tool_names
from quietdesk.rules.parsing.sentence import TERM, Sentence

CEILING = re.compile(r"(?i)\b(?:max|maximum|at most|up to|more than|exceed)\b")
_LONGEST = timedelta(days=31)
_MINUTES = {"minute": 1, "hour": 60, "day": 1440, "week": 10080, "month": 44640}
_UNITS = {unit: unit for unit in (*_MINUTES, "run")} | {"m": "minute", "min": "minute", "h": "hour", "hr": "hour"}
_UNITS |= {"d": "day", "w": "week", "hourly": "hour", "daily": "day", "weekly": "week", "monthly": "month"}
_CALENDAR: dict[str, Period] = {"run": "run", "day": "day", "week": "week", "month": "month"}
_PERIOD = re.compile(
    r"(?:\b(?:per|an?|each|every|in(?: any| a)?) |/ ?)(?P<rolling>rolling )?(?P<size>\d{1,6}(?:\.\d{1,3})?)?[ -]?"
    r"(?P<unit>minute|min|hour|hr|day|week|month|run|[mhdw])s?\b(?: window)?|\b(?P<adverb>(?:hour|dai|week|month)ly)\b"
)
_AMOUNT = re.compile(r"(?<![\w.,-])(?:\d[\d.,]*\d|\d|\.\d+)(?![\w-])")
_FILLER = re.compile(
    r"\b(?:max|maximum|at most|up to|no|never|do not|don't|more than|exceed|limit|cap|of|to|total|number|make|is)\b"
    r"|[:=<\u2264,.]"
)
_RUNS = re.compile(r"(?:llm|model|agent|ai) (?:calls?|runs?)|runs?")
_DOLLARS = re.compile(r"(?:(?:llm|model|spend|spending|costs?|budget|\$|usd|us|dollars?)(?: |$))+")
_FIX = 'Known limits read "Max LLM calls per day: 40", "Max spend per day: $2.50" or "Max `mail.draft` per hour: 4".'


def read(bullet: Sentence) -> Rules:
    tools = [term.text for term in bullet.terms if tool_names.is_tool(term.text)]
    words = bullet.words
    for term in bullet.terms:
        words = words.replace(TERM, "" if term.text in tools else term.text, 1)
    tools += [word for word in words.split() if "." in word and tool_names.is_tool(word)]
    words = " ".join(word for word in words.split() if word not in tools).lower()
    periods, rest = list(_PERIOD.finditer(words)), _PERIOD.sub(" ", words)
    amounts = _AMOUNT.findall(rest)
    what = " ".join(_FILLER.sub(" ", _AMOUNT.sub(" ", rest)).replace("$", " $ ").split())
    is_rate = what in ("", "call", "calls", "times", "tool calls") if tools else what in ("tool call", "tool calls")
    is_money = not tools and _DOLLARS.fullmatch(what) and what not in ("llm", "model")
    if re.search(r"[\u20ac\u00a3\u00a5]|\b(?:eur|euros?|gbp)\b", what):
        return bullet.advice("spend is counted in US dollars", 'Write it as in "Max spend per day: $2.50".')
    if not (is_rate or is_money or (not tools and _RUNS.fullmatch(what))) or len(tools) > 1:
        return bullet.advice("Quietdesk does not know this limit", _FIX)
    if len(periods) != 1 or len(amounts) != 1:
        return bullet.advice("a limit needs one amount and one period", _FIX)
    amount, per = _number(amounts[0], bool(is_money)), _period(periods[0])
    if amount is None:
        return bullet.advice(f"the amount {amounts[0]} is unclear", "Write it as in 1000 or, for money, $2.50.")
    if per is None or (per == "run" and not is_money):
        return bullet.advice("that period cannot be applied", "Use one from a minute to 31 days, as in: per hour.")
    if is_rate:
        return _rate(bullet, tool_names.canonical(tools[0]) if tools else EVERY_TOOL, int(amount), per)
    size = f"${amount:,.2f}" if is_money else count(int(amount), "run")
    entry = bullet.enforced(f"at most {size} {_span(per)}")
    return Rules((entry,), budgets=(Budget(entry, "dollars" if is_money else "runs", amount, per),))


def _rate(bullet: Sentence, pattern: str, amount: int, per: Period) -> Rules:
    window = per if isinstance(per, timedelta) else timedelta(minutes=_MINUTES[per])
    tools = "outside tools" if pattern == EVERY_TOOL else code(pattern)
    entry = bullet.enforced(f"at most {count(amount, 'call')} of {tools} {_span(window)}")
    named = () if pattern == EVERY_TOOL else ((pattern, entry),)
    return Rules((entry,), rates=(Rate(entry, amount, window, pattern),), tools_named=named)


def _number(text: str, is_money: bool) -> float | None:
    """None for what could be read in two ways, such as 1.000."""
    if re.fullmatch(r"\d{1,9}|[1-9]\d{0,2}(?:,\d{3}){1,2}", text):
        return float(text.replace(",", ""))
    if is_money and re.fullmatch(r"\d{0,9}[.,]\d\d?|0?\.\d{3,6}", text):
        return float(text.replace(",", "."))
    if is_money and re.fullmatch(r"\d{1,3},\d{3}\.\d\d", text):
        return float(text.replace(",", ""))
    return None


def _period(found: re.Match[str]) -> Period | None:
    unit = _UNITS[found["unit"] or found["adverb"]]
    if not (found["size"] or found["rolling"]) and unit in _CALENDAR:
        return _CALENDAR[unit]
    if unit == "run" or (found["unit"] == "m" and not found["size"]):
        return None
    window = timedelta(minutes=min(float(found["size"] or 1) * _MINUTES[unit], 10**6))
    return window if timedelta(minutes=1) <= window <= _LONGEST else None


def _span(per: Period) -> str:
    if not isinstance(per, timedelta):
        return "in one run" if per == "run" else f"in a calendar {per}"
    minutes = round(per.total_seconds() / 60)
    unit = next(unit for unit in ("day", "hour", "minute") if minutes % _MINUTES[unit] == 0)
    return f"in any {count(minutes // _MINUTES[unit], unit).removeprefix('1 ')}"
