"""Gives each live function of a changed file its new code. Every reference to it then follows, whoever holds it."""

import ast
import functools
import gc
import sys
import traceback
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from types import AsyncGeneratorType, CodeType, CoroutineType, FunctionType, GeneratorType
from typing import Any, TypeAlias

from agent_hook.capture.stubs import is_copy, is_stub
from agent_hook.codec.classes import instances_of
from agent_hook.process.reloading.edits import Edit
from agent_hook.process.reloading.versions import Definition, Function, default_nodes, names_used

Defaults: TypeAlias = tuple[tuple[Any, ...] | None, dict[str, Any] | None]
_FRAMES = {GeneratorType: "gi_frame", CoroutineType: "cr_frame", AsyncGeneratorType: "ag_frame"}
_CACHE = type(functools.cache(int))


@dataclass
class Swap:
    edit: Edit
    live: FunctionType
    old: Function
    new: Function
    defaults: Defaults

    @property
    def is_change(self) -> bool:
        """Otherwise the function has at most moved, and gets its new line numbers."""
        return not self.old.is_same_as(self.new)


@dataclass
class Heap:
    functions: list[FunctionType]
    running: set[CodeType]
    """The code of each call that has begun and not ended."""
    wrapped: set[int]
    """The ids of the functions that another has been wrapped around, with or without an `@`."""
    cached: list[FunctionType]
    """Those of which `functools.cache` or `lru_cache` has results."""


def look_through_heap(paths: set[str]) -> Heap:
    is_frozen = gc.get_freeze_count()
    gc.unfreeze()  # The collector does not list what a server has frozen.
    objects = instances_of([FunctionType, _CACHE, *_FRAMES])
    if is_frozen:
        gc.freeze()
    frames = [getattr(each, _FRAMES[type(each)]) for each in objects if type(each) in _FRAMES]
    frames += [frame for top in sys._current_frames().values() for frame, _ in traceback.walk_stack(top)]
    every = [each for each in objects if type(each) is FunctionType]
    functions = [each for each in every if each.__code__.co_filename in paths]
    wrapped = {id(getattr(each, "__wrapped__", None)) for each in every}
    caches = [each for each in objects if type(each) is _CACHE and each.cache_info().currsize]
    return Heap(
        # A stub has no code of its own. It gets that of its copy, which is here too, when it is taken away.
        [each for each in functions if not is_stub(each.__code__)],
        {frame.f_code for frame in frames if frame is not None and frame.f_code.co_filename in paths},
        wrapped | {id(each) for each in functions if is_copy(each)},
        [inner for each in caches if type(inner := getattr(each, "__wrapped__", None)) is FunctionType],
    )


def plan_swaps(edit: Edit, heap: Heap) -> Iterator[Swap]:
    loaded, *reloaded = (
        [each for namesakes in version.functions.values() for each in namesakes]
        for version in (*edit.earlier, edit.new)
    )
    # Two versions that differ only in a default have equal code.
    by_identity = {id(each.code): each for functions in (loaded, *reloaded) for each in functions}
    by_code = {each.code: each for each in loaded}
    # An import hook, such as pytest's, compiles other code from the same text.
    by_place = {(each.code.co_qualname, each.code.co_firstlineno): each for each in loaded}
    for live in heap.functions:
        code = live.__code__
        if code.co_filename != edit.file.path or code.co_name == "__annotate__":
            continue
        old = (
            by_identity.get(id(code))
            or by_code.get(code)
            or (None if edit.file.is_doubtful else by_place.get((code.co_qualname, code.co_firstlineno)))
        )
        if old is None:
            if edit.file.is_doubtful and not code.co_name.startswith("<"):
                edit.leave_out(None, f"{code.co_qualname} was saved again before agdbg could read what was loaded")
        elif (new := edit.new.counterpart(old)) is None:
            if code.co_qualname in edit.new.functions or "<locals>" in code.co_qualname:
                edit.leave_out(None, f"{code.co_qualname} cannot be told which new function it has become")
        elif not old.is_same_as(new) or code == old.code:
            yield from _swap_if_sound(edit, heap, live, old, new)


def _swap_if_sound(edit: Edit, heap: Heap, live: FunctionType, old: Function, new: Function) -> Iterator[Swap]:
    defaults = live.__defaults__, live.__kwdefaults__
    why = None
    if old.kind != new.kind:
        why = "has become or stopped being async or a generator, and its callers would not know"
    elif live.__code__.co_freevars != new.code.co_freevars:
        why = "now uses other variables of the function around it, or has gained or lost super()"
    elif old.parameters != new.parameters:
        if old.node is None or new.node is None or old.node.decorator_list or id(live) in heap.wrapped:
            why = "has other parameters, and whatever wraps it has read the old ones"
        elif "<locals>" in new.code.co_qualname:
            why = "has other parameters, which it can get only where it is defined"
        else:
            try:
                defaults = defaults_of(new.node, edit.file.path, live.__globals__, {}, _kept_defaults(live, old, new))
            except Exception as error:
                why = f"has a default that fails ({type(error).__name__}: {error})"
    if why is None:
        yield Swap(edit, live, old, new, defaults)
    else:
        edit.leave_out(new.code.co_firstlineno, f"{new.code.co_qualname} {why}")
        edit.missing.add(new.code.co_name)


def _kept_defaults(live: FunctionType, old: Function, new: Function) -> dict[str, Any]:
    """A default whose expression is the same keeps its object, and is not evaluated again."""
    assert old.node is not None and new.node is not None
    before, after = default_nodes(old.node), default_nodes(new.node)
    values = dict(zip(before, live.__defaults__ or (), strict=False)) | (live.__kwdefaults__ or {})
    return {
        name: values[name] for name in values.keys() & before.keys() & after.keys()
        if ast.dump(before[name]) == ast.dump(after[name])
    }  # fmt: skip


def defaults_of(
    node: Definition, path: str, namespace: dict[str, Any], around: Mapping[str, Any], kept: Mapping[str, Any] = {}
) -> Defaults:
    values = {
        name: kept[name] if name in kept else eval(compile(ast.Expression(each), path, "eval"), namespace, around)
        for name, each in default_nodes(node).items()
    }
    keywords = {each.arg: values.pop(each.arg) for each in node.args.kwonlyargs if each.arg in values}
    return tuple(values.values()) or None, keywords or None


def drop_those_that_would_fail(swaps: list[Swap], missing: set[str]) -> list[Swap]:
    """A function keeps its old code when its new code counts on something that was left out."""
    while failing := [each for each in swaps if _lacks(each, missing)]:
        for swap in failing:
            code, lacks = swap.new.code, ", ".join(sorted(_lacks(swap, missing)))
            swap.edit.leave_out(code.co_firstlineno, f"{code.co_qualname} keeps its old code, since it needs {lacks}")
        missing.update(each.new.code.co_name for each in failing)
        swaps = [each for each in swaps if not any(each is other for other in failing)]
    return swaps


def _lacks(swap: Swap, missing: set[str]) -> set[str]:
    return names_used(swap.new.code) & missing if swap.is_change else set()


def carry_out(swap: Swap) -> None:
    swap.live.__code__ = swap.new.code
    swap.live.__defaults__, swap.live.__kwdefaults__ = swap.defaults
    if swap.is_change:
        swap.edit.note(f"reloaded {swap.new.code.co_qualname}")
