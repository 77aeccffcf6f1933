"""The defaults of a record's fields. A hidden field is never recorded, so only one at its default can be replayed."""

import copy
import dataclasses
import functools
from typing import Any, NamedTuple

from agent_hook.capture.shapes import is_pydantic_model
from agent_hook.capture.walk import capture
from agent_hook.codec.classes import package_of
from agent_hook.protocol.values import ABSENT, is_whole, same

_HARMLESS_PACKAGES = ("collections", "threading", "_thread", "asyncio")


class Default(NamedTuple):
    value: Any = ABSENT
    factory: Any = None

    def make(self) -> Any:
        """`ABSENT` for a field that has no default."""
        if self.factory is not None:
            return self.factory()
        return copy.deepcopy(self.value) if type(self.value) in (list, dict, set) else self.value

    def matches(self, value: Any, *, trusts_factory: bool) -> bool:
        if value is self.value:
            return True
        # Any other factory may count or draw numbers, and calling it would change the program.
        is_harmless = self.factory in (None, list, dict, set, tuple) or package_of(self.factory) in _HARMLESS_PACKAGES
        if not (is_harmless or trusts_factory):
            return False
        default = self.make()
        if type(default) is not type(value):
            return False
        if type(value) in (str, bytes) or (type(value) in (list, dict, set) and not default):
            return bool(value == default)
        captured = capture(default)
        is_comparable = self.factory is not None or is_whole(captured)
        return is_comparable and same(capture(value), captured)


@functools.lru_cache(maxsize=2048)
def field_defaults(cls: Any) -> dict[str, Default]:
    """Every declared field, with a model's private attributes."""
    if is_pydantic_model(cls):
        declared = cls.model_fields | cls.__private_attributes__
        return {name: _default(field.default, field.default_factory) for name, field in declared.items()}
    if dataclasses.is_dataclass(cls):
        return {field.name: _default(field.default, field.default_factory) for field in dataclasses.fields(cls)}
    return {
        field.name: _default(field.default, getattr(field.default, "factory", None))
        for field in getattr(cls, "__attrs_attrs__", ())
    }


def _default(value: Any, factory: Any) -> Default:
    if callable(factory):
        return Default(factory=factory)
    is_missing = value is dataclasses.MISSING or type(value).__name__ in ("PydanticUndefinedType", "_Nothing")
    return Default() if is_missing else Default(value)
