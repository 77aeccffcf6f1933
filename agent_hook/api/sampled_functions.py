"""A decorated model function, called for a sample: with copies of its arguments and of its `self`."""

import copy
import functools
from collections.abc import Callable
from dataclasses import is_dataclass
from typing import Any

from agent_hook.capture.shapes import is_pydantic_model
from agent_hook.capture.walk import capture
from agent_hook.engine.specs import Asking
from agent_hook.errors import Refused
from agent_hook.protocol.values import same

Arrange = Callable[[tuple[Any, ...], dict[str, Any]], tuple[tuple[Any, ...], dict[str, Any]]]
"""From the positional arguments as they were given, and all by name, to those of a call."""


def asking(
    target: Callable[..., Any],
    arrange: Arrange,
    receiver: tuple[Any, ...],
    args: dict[str, Any],
    model: str | None,
) -> Asking:
    """Such a function often adds to the conversation that it is given, and samples must not see each other's."""
    if model is not None and "model" not in args:
        raise Refused("this function has no argument called model; `set` the one that chooses it, and `retry N` again")
    copies: dict[int, Any] = {}
    own_args = {name: _copied(value, copies) for name, value in args.items()}
    own_receiver = tuple(_copied(each, copies, is_receiver=True) for each in receiver)
    positional, keywords = arrange(own_receiver, own_args)

    def changes() -> list[str]:
        given, own = args | _attributes(receiver), own_args | _attributes(own_receiver)
        return [name for name in own if not same(capture(given.get(name)), capture(own[name]))]

    return Asking(functools.partial(target, *positional, **keywords), changes)


def _attributes(receiver: tuple[Any, ...]) -> dict[str, Any]:
    return {f"self.{name}": value for each in receiver for name, value in getattr(each, "__dict__", {}).items()}


def _copied(value: Any, copies: dict[int, Any], *, is_receiver: bool = False) -> Any:
    """Containers and records are copied. Anything else, such as a client or a lock, is shared."""
    if id(value) in copies:
        return copies[id(value)]
    cls = type(value)
    made: Any
    if isinstance(value, list):
        made = copies[id(value)] = copy.copy(value)
        made[:] = [_copied(item, copies) for item in value]
    elif isinstance(value, dict):
        made = copies[id(value)] = copy.copy(value)
        made.update({key: _copied(item, copies) for key, item in value.items()})
    elif cls is set or cls.__name__ == "deque":
        made = copies[id(value)] = copy.copy(value)
    elif (is_receiver or is_dataclass(cls) or is_pydantic_model(cls)) and _can_be_copied(value):
        made = copies[id(value)] = copy.copy(value)
        vars(made).update({name: _copied(member, copies) for name, member in vars(value).items()})
    else:
        return value
    return made


def _can_be_copied(value: Any) -> bool:
    """The finalizer of a copy would close what the original still uses."""
    return hasattr(value, "__dict__") and not isinstance(value, type) and not hasattr(type(value), "__del__")
