"""`wait_for_event`: a run waits for a person, or for another part of the program."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from agent_hook.engine.position import current_run, rejoin_generators_run
from agent_hook.engine.questions import Event, Question
from agent_hook.process import switch
from agent_hook.shield import shielded

if TYPE_CHECKING:
    from agent_hook.engine.waits import IdleSite


def wait_for_event(
    accepts: Mapping[str, Any] | Iterable[str], prompt: Any = None, timeout: float | None = None
) -> Event:
    """Makes the run idle until the debugger's `send`, or the program's `run.send`, answers.

    `accepts` maps each event name to None, a type or a JSON Schema. Raises `TimeoutError` after `timeout` seconds.
    """
    question = _question(accepts, prompt)
    if site := _site(question):
        site.announce()
    with _asking(question):
        return question.wait(timeout) or _time_out(question)


async def wait_for_event_async(
    accepts: Mapping[str, Any] | Iterable[str], prompt: Any = None, timeout: float | None = None
) -> Event:
    """`wait_for_event` for asyncio and trio."""
    question = _question(accepts, prompt)
    if site := _site(question):
        await site.announce_async()
    with _asking(question):
        return await question.wait_async(timeout) or _time_out(question)


def _time_out(question: Question) -> Event:
    raise TimeoutError(f"none of these events came in time: {', '.join(question.accepts)}")


def _question(accepts: Mapping[str, Any] | Iterable[str], prompt: Any) -> Question:
    if not isinstance(accepts, Mapping):
        accepts = dict.fromkeys([accepts] if isinstance(accepts, str) else accepts)
    if not accepts:
        raise ValueError("wait_for_event needs at least one event name")
    return Question(accepts, prompt)


@contextlib.contextmanager
def _asking(question: Question) -> Iterator[None]:
    rejoin_generators_run()
    run = current_run.get()
    try:
        if run is not None:
            run.ask(question)
        yield
    finally:
        if run is not None:
            run.stop_asking(question)
        if question.waiting is not None:
            question.waiting.withdraw()


@shielded
def _site(question: Question) -> "IdleSite | None":
    session = switch.session() if switch.is_on else None
    if session is None:
        return None
    from agent_hook.engine.placing import enclosing_call
    from agent_hook.engine.waits import IdleSite

    return IdleSite(enclosing_call(session), question)
