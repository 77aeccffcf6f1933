"""Lets sync code wait inside `interrupt()`, so that nothing runs again after the answer.

A program has usually imported `interrupt` by name, so the function's code has to be replaced. That happens only once
the user has taken control, with a breakpoint, a pause or a replay. A process that only listens keeps LangGraph's own.
"""

import asyncio
import dataclasses
import functools
import inspect
import threading
from collections.abc import Callable
from types import FunctionType
from typing import Any

from langgraph import errors, types
from pydantic import TypeAdapter, ValidationError

from agent_hook import kit
from agent_hook.adapters.langgraph.in_place import SCRATCHPAD_FIELDS, Asker, askers_around, rejection_of
from agent_hook.adapters.langgraph.interrupt_requests import InterruptRequest
from agent_hook.adapters.langgraph.invocation import innermost_call
from agent_hook.adapters.langgraph.seams import adapter
from agent_hook.adapters.langgraph.threads import InterruptedThread
from agent_hook.kit.values import ABSENT, calling_line

_agdbg_ask: Callable[..., Any]
_lock = threading.Lock()


def _can_divert() -> bool:
    """It is checked as the adapter loads, so that `break interrupt` cannot pass in silence later."""
    without = "hold an interrupt inside the program's call"
    scratchpad = adapter.require("langgraph._internal._scratchpad:PregelScratchpad", without=without)
    if scratchpad is None or adapter.require(errors, "is_invalid_resume", without=without) is None:
        return False
    for cls, needed in ((scratchpad, SCRATCHPAD_FIELDS), (types.Interrupt, ("response_schema",))):
        if missing := set(needed) - {field.name for field in dataclasses.fields(cls)}:
            adapter.lose(f"{cls.__name__}.{min(missing)}", without)
            return False
    if types.interrupt.__closure__ or types.interrupt.__globals__ is not vars(types):
        adapter.lose("plain interrupt()", "answer an interrupt without its node starting over", still_holds=True)
        return False
    return True


_undiverted: list[Any] = [types.interrupt] if _can_divert() else []


def divert_if_controlled(run: kit.RunHandle) -> None:
    """Any breakpoint counts, because the user can add `break interrupt` at its hold, in the middle of a node."""
    if _undiverted and (run.is_in_replay or run.may_hold()):
        divert()


def divert() -> None:
    with _lock:
        for function in _undiverted:
            original = FunctionType(function.__code__, function.__globals__, argdefs=function.__defaults__)
            original.__kwdefaults__ = function.__kwdefaults__
            vars(types)["_agdbg_ask"] = functools.partial(_ask, original)
            function.__signature__ = inspect.signature(function)
            function.__code__ = _interrupt.__code__
        _undiverted.clear()


def _interrupt(*args: Any, **options: Any) -> Any:
    return _agdbg_ask(*args, **options)  # noqa: F821 (it runs with the globals of `langgraph.types`)


def _ask(original: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
    try:
        return original(*args, **options)
    except errors.GraphInterrupt as error:
        place = _where_to_wait(error)
        if place is None or (answer := _wait(*place, options.get("response_schema"))) is ABSENT:
            raise
    return answer


@kit.shielded
def _where_to_wait(error: errors.GraphInterrupt) -> tuple[Asker, InterruptedThread, InterruptRequest] | None:
    call = innermost_call()  # The wait belongs to this call, so a replay that answers a decorated tool passes over it.
    askers = list(askers_around(call))
    if call is None or not askers or askers[0].handle.is_replayed or (_is_on_a_loop() and not askers[0].can_block):
        return None
    request = InterruptRequest(call, error.args[0][0], calling_line())
    asker = next((each for each in askers if each.can_answer(request)), None)
    return (asker, asker.invocation.thread, request) if asker and asker.invocation else None


def _is_on_a_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


def _wait(asker: Asker, thread: InterruptedThread, request: InterruptRequest, schema: Any) -> Any:
    """What `interrupt()` returns, or `ABSENT` if the program is to get the interrupt."""
    rejection = None
    asker.waits.append(request)
    while True:
        thread.offer(request)
        if not thread.take_answers(request, request.ask(rejection).wait()):
            return ABSENT
        given = request.resume_value()
        try:
            answer = given if schema is None or isinstance(schema, dict) else TypeAdapter(schema).validate_python(given)
        except ValidationError as error:
            rejection = rejection_of(error)
        else:
            asker.keep_answer(given)
            return answer
