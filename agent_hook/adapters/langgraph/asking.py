"""`interrupt()` itself. A program may have imported it by name already, so the function's code is what is replaced."""

import contextlib
import functools
import inspect
from collections.abc import Callable
from types import FunctionType
from typing import Any

from langgraph import errors, types
from pydantic import TypeAdapter, ValidationError

from agent_hook.adapters.langgraph.in_place import (
    InterruptibleCall,
    askers_around,
    can_hold_interrupts,
    is_answered,
    rejection_of,
)
from agent_hook.adapters.langgraph.interrupt_requests import Inquiry
from agent_hook.adapters.langgraph.invocation import Invocation, invocation_of
from agent_hook.adapters.langgraph.pools import can_spare_this_thread, sparing_this_thread
from agent_hook.adapters.langgraph.seams import ABILITIES
from agent_hook.capture.locations import calling_line
from agent_hook.engine.approvals import hold_interrupts
from agent_hook.process import switch
from agent_hook.protocol.values import ABSENT
from agent_hook.shield import shielded

_agdbg_ask: Callable[..., Any]


def _interrupt(*args: Any, **options: Any) -> Any:
    return _agdbg_ask(*args, **options)  # noqa: F821 (it runs with the globals of `langgraph.types`)


def install() -> None:
    function: Any = types.interrupt
    if not can_hold_interrupts():
        return
    if function.__closure__ or function.__globals__ is not vars(types):
        ABILITIES.lose("plain interrupt()", "answer an interrupt without its node starting over", still_holds=True)
        return
    original = FunctionType(function.__code__, function.__globals__, argdefs=function.__defaults__)
    original.__kwdefaults__ = function.__kwdefaults__
    vars(types)["_agdbg_ask"] = functools.partial(_ask, original)
    function.__signature__ = inspect.signature(function)
    function.__code__ = _interrupt.__code__


def _ask(original: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
    schema = options.get("response_schema")
    askers = _askers() or []
    try:
        answer = original(*args, **options)
    except errors.GraphInterrupt as error:
        held = _where_to_wait(askers, error)
        if held is None or (answer := _wait(*held, schema)) is ABSENT:
            raise
    for asker in askers:
        asker.answers_read += 1
    return answer


@shielded
def _askers() -> list[InterruptibleCall]:
    session = switch.started_session()
    return list(askers_around(session.open_call())) if session else []


@shielded
def _where_to_wait(
    askers: list[InterruptibleCall], error: errors.GraphInterrupt
) -> tuple[InterruptibleCall, Invocation, Inquiry] | None:
    if not askers or askers[0].is_replayed or not (askers[0].can_block or can_spare_this_thread()):
        return None
    call = askers[0].session.enclosing_call()  # A replay that answers a decorated tool must pass over its wait too.
    invocation, inquiry = invocation_of(call), Inquiry(call, error.args[0][0], calling_line())
    asker = next((each for each in askers if each.can_answer(inquiry)), None)
    if asker is None or invocation is None:
        return None
    return asker, invocation, inquiry


def _wait(asker: InterruptibleCall, invocation: Invocation, inquiry: Inquiry, schema: Any) -> Any:
    """What `interrupt()` returns, or `ABSENT` if the program is to get the interrupt."""
    rejection = None
    while True:
        invocation.thread.offer(inquiry)
        entries = shielded(inquiry.new_entries)(rejection) or []
        asker.waits += entries
        takes_a_loops_thread = invocation.thread.is_async and asker.session.gate.is_armed
        with sparing_this_thread() if takes_a_loops_thread else contextlib.nullcontext():
            if not is_answered(invocation, inquiry, hold_interrupts(entries)):
                return ABSENT
        given = inquiry.resume_value()
        try:
            answer = given if schema is None or isinstance(schema, dict) else TypeAdapter(schema).validate_python(given)
        except ValidationError as error:
            rejection = rejection_of(error)
        else:
            asker.keep_answer(given)
            return answer
