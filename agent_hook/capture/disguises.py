"""Takes off what logs and transports put around a name and its value: colour codes, tabs, and layers of quoting."""

import bisect
import re

from agent_hook.capture.patterns import late

_COLOUR = r"(?:\x1b|\\x1b|\\u001b)(?:\[[\d;]{0,32}(?:m|\Z)|\Z)"
"""A piece of a stream may end inside one."""
_SPELLED = {
    "%22": '"', "%26": "&", "%2c": ",", "%3a": ":", "%3d": "=",
    "&quot;": '"', "&#34;": '"', "&#39;": "'", "&#x27;": "'",
}  # fmt: skip
_DISGUISE = (
    rf"""(?P<colour>{_COLOUR})|(?P<space>(?<=":)\r?\n\s{{0,80}}+(?="))|(?P<escape>\\{{2,16}}+(?=["']))|"""
    + "|".join(_SPELLED)
)
_PLAIN = {"colour": "", "space": " ", "escape": "\\"}
_ANYWHERE = late(rf"(?=[\x1b\\\r\n%&])(?i:{_DISGUISE})")
_AFTER_A_NAME = late(rb"""[\w?-]{0,64}+[\\"' :=]{0,8}?(?:\t|%b)""" % _DISGUISE.encode())
_MOST = 200_000
_BEFORE = 256
_AFTER = 2048


def disguised_parts(lower: bytes, places: list[int]) -> list[tuple[int, int]]:
    """The stretches around those names at these places that a disguise follows. Taking them off elsewhere is slow."""
    parts: list[tuple[int, int]] = []
    for place in sorted(each for each in places if _AFTER_A_NAME.match(lower, each)):
        start = parts.pop()[0] if parts and place - _BEFORE <= parts[-1][1] else max(0, place - _BEFORE)
        parts.append((start, place + _AFTER))
    return parts


class Undisguised:
    def __init__(self, text: str) -> None:
        self._places, self._shifts = [-1], [0]
        self.text = _ANYWHERE.sub(self._plain, text.replace("\t", " "), count=_MOST)

    def _plain(self, found: re.Match[str]) -> str:
        plain = _PLAIN[found.lastgroup] if found.lastgroup else _SPELLED[found[0].lower()]
        self._shifts.append(self._shifts[-1] + len(found[0]) - len(plain))
        self._places.append(found.end() - self._shifts[-1])
        return plain

    def original(self, start: int, end: int) -> tuple[int, int]:
        """Where that part of the plain text came from, without the colour codes around it."""
        first, last = (self._shifts[bisect.bisect_right(self._places, each) - 1] for each in (start, end - 1))
        return start + first, end + last
