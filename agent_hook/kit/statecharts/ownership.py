"""Tells the program's own machines from those inside the libraries that it uses."""

import functools
import os
import sys
import sysconfig
from types import FrameType
from typing import Any

from agent_hook.capture.locations import is_program_file

libraries: set[str] = set()
"""The packages of the state machine libraries that have an adapter loaded."""


@functools.lru_cache(maxsize=2048)
def is_machinery(cls: type) -> bool:
    """Whether the class comes from one of those libraries, as that of a state or of another machine does."""
    return any(base.__module__.partition(".")[0] in libraries for base in cls.__mro__)


def has_programs_class(*objects: Any) -> bool:
    return any(_is_programs_module(type(each).__module__) for each in objects)


def is_called_by_program() -> bool:
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        module = str(frame.f_globals.get("__name__"))
        if module.partition(".")[0] not in ("agent_hook", *libraries):
            return _is_programs_module(module)
        frame = frame.f_back
    return False


@functools.lru_cache(maxsize=4096)
def _is_programs_module(name: str) -> bool:
    if name == "__main__" or name not in sys.modules:  # A script that was run by its path is not there.
        return True
    filename = getattr(sys.modules[name], "__file__", None)
    return filename is not None and (is_program_file(filename) or name.partition(".")[0] in _started_packages())


def _started_packages() -> set[str]:
    """An installed program lies among the libraries: it is what `-m` named, or what its console script imported."""
    main = vars(sys.modules["__main__"])
    modules = [main.get("__package__")]
    if os.path.dirname(main.get("__file__") or "") == sysconfig.get_path("scripts"):
        modules += [getattr(value, "__module__", None) for value in list(main.values()) if callable(value)]
    return {module.partition(".")[0] for module in modules if module} - {"agent_hook", *libraries}


def is_in_main_module(*objects: Any) -> bool:
    return any(value is each for value in list(vars(sys.modules["__main__"]).values()) for each in objects)
