"""Where a link leads, and whether its label could pass for the address of another site."""

import re
import unicodedata

_WEB = re.compile(r"https?://((?:[a-z0-9-]+\.)+[a-z][a-z0-9-]+)(?::\d+)?(?:[/?#][!-~]*)?", re.IGNORECASE | re.ASCII)
_LONGEST_URL = 1000
_DOTS = str.maketrans(dict.fromkeys("\u3002\u0701\u0702\u06d4\u0660\u06f0\ua4f8\ua60e\U00010a50", "."))
"""Characters that look like a full stop, and that Unicode's normal forms do not turn into one."""
_SITE_NAME = re.compile(r"(?<![\w-])(?:[\w-]+\.)+[^\W\d_]{2}[\w-]*|(?<![\w.])\d+(?:\.\d+){3}")


def host(url: str) -> str | None:
    """Return the host of an ordinary web address. Any other address has to be shown whole, and gives None."""
    if len(url) > _LONGEST_URL:
        return None
    match = _WEB.fullmatch(url)
    return match[1].lower() if match else None


def names_another_site(label: str, real_host: str | None) -> bool:
    """Return whether a reader could take some of `label` for a site other than `real_host`."""
    normal = unicodedata.normalize("NFKC", label).translate(_DOTS).lower()
    visible = "".join(character for character in normal if unicodedata.category(character) not in ("Cf", "Mn"))
    named = {name.removeprefix("www.") for name in _SITE_NAME.findall(visible)}
    if real_host:
        named.discard(real_host.removeprefix("www."))
    return bool(named)
