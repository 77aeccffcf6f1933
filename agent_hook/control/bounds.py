"""The operators and functions of expressions that Python alone would let take any time or memory.

`matches` uses `regex`, because `re` cannot be stopped. It first checks the pattern's unrolled size, because `regex`
compiles nested repeats before its clock starts.
"""

import operator
from typing import Any

import simpleeval

from agent_hook.control.undecidable import TooCostly

MOST_WORK = 128 * 2**20
"""For one evaluation, in characters read or made. A member of a list or an object counts as `MEMBER_WORK` of them."""
MEMBER_WORK = 128
MATCH_SECONDS = 0.5
"""For all the `matches` of one evaluation."""
_LONGEST_NUMBER = 4300
_LONGEST_PATTERN = 1000
_LARGEST_UNROLLED_PATTERN = 20_000


def multiply(left: Any, right: Any) -> Any:
    if isinstance(left, list) or isinstance(right, list):
        raise TooCostly("a list cannot be repeated")
    if type(left) is type(right) is int and left.bit_length() + right.bit_length() > 4 * _LONGEST_NUMBER:
        raise TooCostly("that number would be too large")
    return simpleeval.safe_mult(left, right)


def remainder(left: Any, right: Any) -> Any:
    if isinstance(left, str | bytes):
        raise TooCostly("% takes numbers only; join text with + and str()")
    return operator.mod(left, right)


def to_int(value: Any = 0, *base: Any) -> int:
    if isinstance(value, str | bytes) and len(value) > _LONGEST_NUMBER:
        raise TooCostly("that number would be too large")
    return int(value, *base)


def rounded(number: Any, digits: Any = None) -> Any:
    if digits is not None and abs(digits) > _LONGEST_NUMBER:
        raise TooCostly("that is too many digits to round to")
    return round(number, digits)


def matches(text: Any, pattern: str, seconds: float) -> bool:
    """`re` cannot be stopped once it backtracks, and holds every other thread still meanwhile."""
    from re import _parser  # type: ignore[attr-defined]

    import regex

    if len(pattern) > _LONGEST_PATTERN or _unrolled_size(_parser.parse(pattern)) > _LARGEST_UNROLLED_PATTERN:
        raise TooCostly("that pattern is too long, or repeats too much")
    try:
        return regex.search(pattern, text, timeout=seconds, concurrent=True) is not None
    except TimeoutError:
        raise TooCostly(f"that pattern takes more than {MATCH_SECONDS} s on this text") from None


def _unrolled_size(parsed: Any) -> int:
    """`regex` writes out each repeat that must match, before its clock starts."""
    parts = getattr(parsed, "data", parsed)
    if not isinstance(parts, list | tuple):
        return 0
    if len(parts) == 2 and getattr(parts[0], "name", "").endswith("_REPEAT"):
        least, _, body = parts[1]
        return int(least + 1) * _unrolled_size(body)
    return 1 + sum(map(_unrolled_size, parts))
