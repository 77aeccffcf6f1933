"""The hook's own brief I/O, kept from a program's guard against blocking calls, such as `langgraph dev` installs.

Such a guard replaces the functions of `os`, and makes them raise while an event loop runs on the calling thread. The
hook has to write before the program goes on, or a killed process would lose events.
"""

import contextlib
import os
import sys
from collections.abc import Callable, Iterator

# For every event and stop point: the system module's own functions, which `os` only repeats.
write: Callable[[int, bytes], int] = sys.modules[os.name].write
access: Callable[[str, int], bool] = sys.modules[os.name].access


def write_error(text: bytes) -> None:
    if sys.platform == "win32":  # A console takes plain bytes to be in its code page, and `open` knows a console.
        with open(2, "wb", buffering=0, closefd=False) as stream:
            stream.write(text)
    else:
        write(2, text)


@contextlib.contextmanager
def off_the_loop() -> Iterator[None]:
    """For all other I/O. No event loop seems to run meanwhile, so nothing inside may await or ask for its task."""
    asyncio = sys.modules.get("_asyncio")
    loop = asyncio._get_running_loop() if asyncio else None
    if asyncio is None or loop is None:
        yield
        return
    asyncio._set_running_loop(None)
    try:
        yield
    finally:
        asyncio._set_running_loop(loop)
