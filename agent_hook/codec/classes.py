"""Names classes, and finds them again among those that the program has loaded."""

import gc
from collections.abc import Iterable
from itertools import chain, compress
from typing import Any

from agent_hook.capture.withheld import FRAMEWORKS

_classes: dict[str, type] = {}


def class_name(cls: type) -> str:
    return f"{cls.__module__}:{cls.__qualname__}"


def package_of(named: object) -> str:
    return str(getattr(named, "__module__", "")).partition(".")[0]


def is_framework_class(cls: type) -> bool:
    return package_of(cls) in FRAMEWORKS


def is_validation_error(cls: type) -> bool:
    return cls.__name__ == "ValidationError" and package_of(cls) == "pydantic_core"


def loaded_subclasses(root: type) -> list[type]:
    found, seen = [root], {id(root)}
    for cls in found:
        below: list[type] = type.__subclasses__(cls)
        found += [each for each in below if id(each) not in seen]
        seen.update(map(id, below))
    return found


def instances_of(classes: Iterable[type]) -> list[Any]:
    """Of exactly these classes.

    If another thread ran while we referred to a tuple that it is building, it would get a `SystemError`. So one call
    in C fills, reads and empties the list of all objects. It compares ids, since a class's `__hash__` may be Python.
    """
    wanted = set(map(id, classes))
    everything: list[Any] = []
    filling: Iterable[Any] = filter(None, map(everything.extend, map(gc.get_objects, [None])))
    reading = compress(everything, map(wanted.__contains__, map(id, map(type, everything))))
    emptying: Iterable[Any] = filter(None, map(list.clear, [everything]))
    return list(chain(filling, reading, emptying))


def loaded_class(name: str, root: type = object) -> type | None:
    # A script's classes are in `__main__` when it is run, and in its own module when a test imports it.
    module, _, qualified = name.partition(":")
    if name not in _classes:
        named = [cls for cls in loaded_subclasses(root) if cls.__qualname__ == qualified]
        found = [cls for cls in named if cls.__module__ == module] or [
            c for c in named if "__main__" in (module, c.__module__)
        ]
        if not found:  # Pydantic makes `Reply[Out]` only when it is first used, and `Reply` behaves alike.
            return loaded_class(name.partition("[")[0], root) if "[" in name else None
        if "<locals>" in name or found[-1].__module__ != module:  # Made afresh each time, so not to be remembered.
            return found[-1]
        _classes[name] = found[-1]
    return _classes[name] if issubclass(_classes[name], root) else None
