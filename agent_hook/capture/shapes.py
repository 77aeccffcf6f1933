"""Reads the members of live objects without running their code: no property, `repr` or iterator.

A `repr` can run a query or leak a key, so an unknown object becomes a placeholder.
"""

import collections
import dataclasses
import datetime
import decimal
import enum
import fractions
import functools
import inspect
import pathlib
import sys
import types
import uuid
from collections.abc import Callable
from typing import Any, TypeAlias

from agent_hook.capture.locations import is_program_file

Members: TypeAlias = dict[Any, Any] | list[Any] | tuple[Any, ...]
Reader: TypeAlias = Callable[[Any], Members]

IMMUTABLE_TYPES = frozenset({str, int, float, bool, type(None)})
TEXTUAL_TYPES = (
    decimal.Decimal, datetime.date, datetime.time, datetime.timedelta, uuid.UUID, pathlib.PurePath,
    fractions.Fraction, complex, range,
)  # fmt: skip
_SHOWS_REFERENCES = 1 << 14
"""`Py_TPFLAGS_HAVE_GC`."""
_BOOKKEEPING = ("__pydantic_fields_set__", "__pydantic_extra__")
_STORES = ("__dict__", "__pydantic_extra__")
_WRAPPERS = (collections.UserDict, collections.UserList, types.MappingProxyType)
_SIMPLE_TYPES = (str, int, float, bytes, type(None), enum.Enum, *TEXTUAL_TYPES)


def is_pydantic_model(cls: object) -> bool:
    return isinstance(cls, type) and _is_model_class(cls)


@functools.lru_cache(maxsize=2048)
def _is_model_class(cls: type) -> bool:
    return any(base.__module__ == "pydantic.main" for base in cls.__mro__)


def is_pydantic_url(cls: type) -> bool:
    return cls.__module__ == "pydantic.networks" and cls.__name__.endswith(("Url", "Dsn"))


def type_name(cls: type) -> str:
    module = str(cls.__module__).partition(".")[0].lstrip("_")
    return cls.__name__ if module in ("builtins", "main__") else f"{module}.{cls.__name__}"


@functools.lru_cache(maxsize=2048)
def reader_for(cls: type) -> Reader | None:
    """How to list the members of a container or record type. None for any other type."""
    if cls is tuple:
        return tuple
    if issubclass(cls, collections.OrderedDict):
        return lambda value: dict(collections.OrderedDict.items(value))
    if issubclass(cls, dict):
        return lambda value: dict(dict.items(value))
    if issubclass(cls, tuple) and hasattr(cls, "_fields"):
        return lambda value: dict(zip(value._fields, value, strict=False))
    for sequence in (list, tuple, collections.deque, set, frozenset):
        if issubclass(cls, sequence):
            return functools.partial(_items, sequence)
    if issubclass(cls, collections.UserDict | collections.UserList):
        return lambda value: value.data.copy()
    if cls is types.MappingProxyType:
        return dict
    if is_pydantic_model(cls):
        hidden = frozenset(name for name, field in cls.model_fields.items() if not field.repr)  # type: ignore[attr-defined]
        return functools.partial(_shown_model_fields, hidden) if hidden else _model_fields
    if cls is types.SimpleNamespace:
        return public_attributes
    names = field_names(cls)
    if names is None:
        return None
    declared = (vars(base).get(name) for base in cls.__mro__ for name in names)
    is_in_dict = cls.__dictoffset__ and not any(map(inspect.isdatadescriptor, declared))
    return functools.partial(_dict_fields if is_in_dict else _attributes, names)


def field_names(cls: type) -> tuple[str, ...] | None:
    if dataclasses.is_dataclass(cls):
        # `repr=False` is how a class says that a field is a secret or a handle.
        return tuple(field.name for field in dataclasses.fields(cls) if field.repr and field.name[0] != "_")
    if hasattr(cls, "__attrs_attrs__"):
        return tuple(attribute.name for attribute in cls.__attrs_attrs__ if attribute.repr)
    return getattr(cls, "__struct_fields__", None)


def _items(sequence: Any, value: Any) -> Members:
    return tuple(sequence.__iter__(value))


def _model_fields(model: Any) -> Members:
    extra = model.__pydantic_extra__
    return {**model.__dict__, **extra} if extra else model.__dict__


def _shown_model_fields(hidden: frozenset[str], model: Any) -> Members:
    shown = dict(_model_fields(model))
    for name in hidden:
        shown.pop(name, None)
    return shown


def _attributes(names: tuple[str, ...], value: Any) -> dict[str, Any]:
    found = {}
    for name in names:
        try:
            found[name] = object.__getattribute__(value, name)
        except AttributeError:
            continue
    return found


def _dict_fields(names: tuple[str, ...], value: Any) -> dict[str, Any]:
    stored: dict[str, Any] = object.__getattribute__(value, "__dict__").copy()
    return stored if tuple(stored) == names else _attributes(names, value)


def stored_attributes(value: Any) -> dict[str, Any]:
    stored = _attributes(("__dict__",), value).get("__dict__", {})
    return {**stored, **_attributes(_slots(type(value)), value)}  # type: ignore[arg-type]


def stores_only(record: Any, shown: dict[Any, Any]) -> bool:
    """Whether it is certain that the record holds nothing beside these members, as is usual."""
    has_dict, slots = _storage(type(record))  # type: ignore[arg-type]
    try:
        for name in slots:
            if name not in shown and object.__getattribute__(record, name) is not None:
                return False
        return not has_dict or bool(object.__getattribute__(record, "__dict__").keys() <= shown.keys())
    except AttributeError:
        return False


@functools.lru_cache(maxsize=2048)
def _storage(cls: type) -> tuple[bool, tuple[str, ...]]:
    return bool(cls.__dictoffset__), tuple(name for name in _slots(cls) if name not in _BOOKKEEPING)


def hidden_members(record: Any, shown: dict[Any, Any]) -> dict[str, Any]:
    """What a record holds beside the members that are captured."""
    if isinstance(record, dict) or stores_only(record, shown):
        return {}
    stored = stored_attributes(record)
    stored |= stored.pop("__pydantic_private__", None) or {}
    return {
        name: member
        for name, member in stored.items()
        if member is not None and name not in shown and name not in _BOOKKEEPING
    }


def storage_of(value: Any) -> list[Any] | None:
    """The objects that hold a record's members. None for a container that keeps them in some other way."""
    if not _is_record_class(type(value)):  # type: ignore[arg-type]
        return [] if type(value) is tuple else None
    if len(_attributes(slots := _slots(type(value)), value)) < len(slots):  # type: ignore[arg-type]
        return None  # With one unset, a value could move between slots unseen.
    return [value, *(each for each in _attributes(_STORES, value).values() if type(each) is dict)]


@functools.lru_cache(maxsize=2048)
def _is_record_class(cls: type) -> bool:
    is_container = issubclass(cls, (dict, list, tuple, set, frozenset, collections.deque, *_WRAPPERS))
    is_computed = any(isinstance(getattr(cls, name, None), property) for name in field_names(cls) or ())
    return bool(cls.__flags__ & _SHOWS_REFERENCES) and not (is_container or is_computed)


def public_attributes(value: Any) -> dict[str, Any]:
    """In a class of the program's own, `_amount` counts as public if there is a property `amount`."""
    exposed = _behind_properties(type(value))  # type: ignore[arg-type]
    stored = stored_attributes(value).items()
    return {name: member for name, member in stored if not name.startswith("_") or name in exposed}


@functools.lru_cache(maxsize=2048)
def _behind_properties(cls: type) -> frozenset[str]:
    members = (item for base in cls.__mro__ for item in vars(base).items()) if is_plain_class(cls) else ()
    return frozenset(f"_{name}" for name, member in members if isinstance(member, property) and name[0] != "_")


def members_of(value: Any) -> Any:
    """As capture reads them, and of any other object its public attributes."""
    return (reader_for(type(value)) or public_attributes)(value)  # type: ignore[arg-type]


@functools.lru_cache(maxsize=2048)
def _slots(cls: type) -> tuple[str, ...]:
    members = (item for base in cls.__mro__ for item in vars(base).items())
    return tuple(name for name, member in members if isinstance(member, types.MemberDescriptorType))


def is_plain_data(value: Any) -> bool:
    """Whether an instance of one of the program's own classes is a record, rather than a client or a resource."""
    if not is_plain_class(type(value)):  # type: ignore[arg-type]
        return False
    stored = _attributes(("__dict__",), value).get("__dict__", {})
    held: list[Any] = [type(member) for member in list(stored.values())]
    return bool(public_attributes(value)) and all(
        issubclass(cls, _SIMPLE_TYPES) or reader_for(cls) or is_plain_class(cls) for cls in held
    )


@functools.lru_cache(maxsize=2048)
def is_plain_class(cls: type) -> bool:
    for base in cls.__mro__[:-1]:
        if base.__module__ in ("abc", "typing"):
            continue
        filename = getattr(sys.modules.get(base.__module__), "__file__", None)
        if not (base.__module__ == "__main__" or (filename and is_program_file(filename))):
            return False
        if not vars(base).keys().isdisjoint(("__getattr__", "__del__", "__next__", "__enter__")):
            return False
    return cls is not object
