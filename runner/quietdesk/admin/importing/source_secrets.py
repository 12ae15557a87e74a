"""Finding secrets in another assistant's files: by the values in its key files, and by their shape."""

import re
from pathlib import PurePosixPath

from quietdesk.base.secrets import Secrets

REMOVED = "[secret removed]"
_HOLDER = re.compile(
    r"\.env.*|.*\.(?:env|pem|key|p12|pfx|kdbx)|\.(?:netrc|npmrc|pypirc|git-credentials)|id_(?:rsa|ed25519|ecdsa)"
    r"|(?:.*[._-])?(?:o?auth|tokens?|secrets?|creds|credentials?|cookies?|passwords?|keys?|service[_-]account)"
    r"(?:(?:[._-].*)?\.(?:json|ya?ml|toml|txt|ini|pickle))?",
    re.IGNORECASE,
)
_SETTINGS = re.compile(r"(?:config|openclaw|clawdbot|\.?mcp)\.(?:json5?|ya?ml|toml)", re.IGNORECASE)
_SETTING = re.compile(r"""(?<![\w.-])([\w.-]{1,80})["']?[ \t]*[:=][ \t]*(?:"([^"\n]*)"|'([^'\n]*)'|([^\s,{\[]+))""")
_SECRET_NAME = re.compile(
    r"(?i:key|token|secret|pass(?:word|wd|phrase)?|pwd|(?<![a-z])pat|auth(?:orization)?|access|refresh|cookie"
    r"|credentials?|webhook(?:_?url)?|dsn)$"
)
_POINTER = re.compile(r"\$\{?[A-Z_]+\}?|[~.]/.*|[A-Z]+(?:_[A-Z]+)+")
"""A variable or a path, which says where a key is."""
_RANDOM = re.compile(r"(?<![A-Za-z0-9])(?=[A-Za-z]{0,40}\d)(?=\d{0,40}[A-Za-z])[A-Za-z0-9]{20,}")
_VALUE = r"(?=[\w+/=.~-]{0,200}?\d)(?=[\w+/=.~-]{0,200}?[a-z])(?![\w.]{1,200}[(\[])([\w+/=.~-]{11,}[\w+/=~-])"
_PASSWORD = r"(?:pass(?:word|wd|phrase|code)|(?<![a-z])pwd)"
_NO_VALUE = r"(?![$<{\[%*]|\S{0,40}pass|[a-z_]+(?:\.[a-z_]+)+\b|[\w.]{1,80}[(\[]|(?:required|optional|string)\b)"
# In each, the secret is the first group, or else the whole.
_SHAPES = [
    re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?s:.*?)(?:-----END [A-Z ]*-----|\Z)"),
    re.compile(
        r"(?<![\w-])(?:sk-|[sr]k_(?:live|test)_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|xapp-|lin_(?:api|oauth)_|ntn_"
        r"|hf_|npm_|gsk_|xai-|pplx-|tvly-|whsec_|GOCSPX-|AIza|ya29\.)(?=[\w-]{0,80}[\dA-Z])[\w-]{16,}"
    ),
    re.compile(r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b|(?<!\d)\d{6,12}:[\w-]{34,}|(?<![\w-])eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]+"),
    re.compile(r"(?:hooks\.slack\.com/\w+|discord(?:app)?\.com/api/webhooks)/([\w/-]{16,})"),
    re.compile(r"/private-([0-9a-f]{20,})"),
    re.compile(r"://[^\s/:@]{0,200}:(?![$<{])([^\s/@]{3,200})@"),
    re.compile(rf"(?i)\b(?:bearer|basic) +{_VALUE}"),
    re.compile(rf"(?i)(?:key|token|secret|signature|auth)[\"'*` ]{{0,4}}(?:[:=]|\bis\b:?| )[\"'*` ]{{0,6}}{_VALUE}"),
    re.compile(rf"(?i){_PASSWORD}[\"'*` ]{{0,4}}[:=][* ]{{0,6}}([\"'`])(?![$<{{\[])(?P<secret>[^\n]{{4,200}}?)\1"),
    re.compile(rf"(?i){_PASSWORD}[\"'*` ]{{0,4}}[:=][* ]{{0,6}}{_NO_VALUE}([^\s\"'`]{{6,}})"),
    # In prose, "the password is kept in the safe" gives nothing away. A last word, or an odd one, does.
    re.compile(
        rf"(?im){_PASSWORD}(?: (?:for|to|of|on)(?: \S{{1,40}}){{1,4}}?)? is:? +[\"'`]?{_NO_VALUE}"
        r"((?=\S{0,80}[\d!#@%&_])[^\s\"'`]{6,}|[^\s\"'`]{6,}(?=[\"'`]|$))"
    ),
]


def is_holder(path: str) -> bool:
    """Whether a file is there to hold keys."""
    inside = {"credentials", "secrets"} & {part.lower().lstrip(".") for part in PurePosixPath(path).parts[:-1]}
    return bool(_HOLDER.fullmatch(PurePosixPath(path).name) or (inside and not path.lower().endswith(".md")))


def is_telling(path: str) -> bool:
    """Whether to learn secrets from a file."""
    return is_holder(path) or bool(_SETTINGS.fullmatch(PurePosixPath(path).name))


class SourceSecrets:
    def __init__(self, own: Secrets) -> None:
        self._known = (own, Secrets({}))

    def learn(self, text: str) -> None:
        """From settings in any format, even broken ones, or from a file that holds only a key."""
        settings = [(found[1], found[2] or found[3] or found[4] or "") for found in _SETTING.finditer(text)]
        is_bare = len(text.split()) == 1 and not settings
        for name, value in [("key", text.strip())] if is_bare else settings:
            is_word = re.fullmatch(r"[a-z_ -]+", value) and not re.search("(?i)pass|pwd|secret|token|api", name)
            named = _SECRET_NAME.search(name) and not (is_word or _POINTER.fullmatch(value))
            for each in [value.removeprefix("Bearer ")] if named else _RANDOM.findall(value):
                self._known[1].add("secret", each)

    def without(self, text: str) -> str:
        for known in self._known:
            if (redacted := known.redact(text)) != text:
                text = re.sub(r"\[\w+ redacted\]", REMOVED, redacted)
        for shape in _SHAPES:
            text = shape.sub(_removed, text)
        return text

    def are_in(self, text: str) -> bool:
        return self.without(text) != text


def _removed(found: re.Match[str]) -> str:
    start, end = found.span("secret" if "secret" in found.re.groupindex else found.lastindex or 0)
    return found.string[found.start() : start] + REMOVED + found.string[end : found.end()]
