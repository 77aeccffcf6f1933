"""A line on a terminal's stderr that shows how far a long read has come."""

import sys
import time

_QUIET_SECONDS = 1.0
_SECONDS_BETWEEN_UPDATES = 0.1
_next_update = time.monotonic() + _QUIET_SECONDS
_is_shown = False


def show_progress(fraction: float) -> None:
    global _next_update, _is_shown
    if time.monotonic() >= _next_update and sys.stderr.isatty():
        _next_update, _is_shown = time.monotonic() + _SECONDS_BETWEEN_UPDATES, True
        print(f"\rreading… {fraction:4.0%}", end="", file=sys.stderr, flush=True)


def clear_progress() -> None:
    global _is_shown
    if _is_shown:
        _is_shown = False
        print("\r\x1b[K", end="", file=sys.stderr, flush=True)
