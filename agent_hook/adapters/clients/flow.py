"""Lets the adapter's logic be written once for the sync and the async clients.

A flow is a generator. It yields each thing that takes time, and is sent that thing's result or thrown its exception.
"""

from collections.abc import Awaitable, Callable, Generator
from functools import partial
from typing import Any, NamedTuple, TypeAlias, TypeVar

from agent_hook.calls import Call
from agent_hook.replay.flow import follow, follow_async

T = TypeVar("T")


class Wait(NamedTuple):
    blocking: Callable[[], Any]
    awaiting: Callable[[], Awaitable[Any]]


Flow: TypeAlias = Generator[Wait, Any, T]


def hold(call: Call, phase: str | None) -> Wait:
    return Wait(partial(call.hold, phase), partial(call.hold_async, phase))


def lack(call: Call, problem: str) -> Flow[None]:
    """Stops a replay or a script at what it has no answer for. Returns if the user goes live."""
    if (answers := call.session.answers) is not None:
        ask = partial(answers.lacks, call, problem)
        if verdict := (yield Wait(lambda: follow(ask("blocking")), lambda: follow_async(ask("awaiting")))):
            call.obey(verdict)


def client_method(method: Callable[..., Any], *args: Any, **keywords: Any) -> Wait:
    """A method that blocks on the sync client, and has the same name on the async one."""
    bound = partial(method, *args, **keywords)
    return Wait(bound, bound)


def drive(flow: Flow[T]) -> T:
    try:
        wait = next(flow)
        while True:
            try:
                outcome = wait.blocking()
            except BaseException as error:
                wait = flow.throw(error)
            else:
                wait = flow.send(outcome)
    except StopIteration as stop:
        returned: T = stop.value
        return returned


async def drive_async(flow: Flow[T]) -> T:
    try:
        wait = next(flow)
        while True:
            try:
                outcome = await wait.awaiting()
            except BaseException as error:
                wait = flow.throw(error)
            else:
                wait = flow.send(outcome)
    except StopIteration as stop:
        returned: T = stop.value
        return returned
