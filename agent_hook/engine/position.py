"""Where the running code is: in which call, run and branch. Carried into the threads and pools it starts.

Threads do not inherit context variables, so `Thread.start` and `ThreadPoolExecutor.submit` are wrapped. A server may
resume a generator in a fresh context, so a run that was opened in one is found again through that generator's frame.
The stack is read only while such a run is open.
"""

import functools
import inspect
import sys
import threading
import weakref
from collections.abc import Callable
from contextvars import ContextVar
from types import FrameType
from typing import TYPE_CHECKING, Any, Protocol

from agent_hook.control.branch import Branch, Siblings
from agent_hook.control.mailbox import current_task

if TYPE_CHECKING:
    from agent_hook.engine.calls import ActiveRun, Call
    from agent_hook.engine.questions import Question

_Place = tuple[int, Siblings]


class OpenRun(Protocol):
    """What `agent_hook.run` returns, which exists with the hook off too."""

    enclosing_runs: tuple["OpenRun", ...]
    generator: FrameType | None
    has_ended: bool

    def ask(self, question: "Question") -> None: ...

    def stop_asking(self, question: "Question") -> None: ...


current_call: ContextVar["Call | None"] = ContextVar("agdbg_call", default=None)
current_run: ContextVar["OpenRun | None"] = ContextVar("agdbg_run", default=None)
current_implicit_run: ContextVar["ActiveRun | None"] = ContextVar("agdbg_implicit_run", default=None)
"""That of the conversation in which this thread or task spoke last."""
_current_branch: ContextVar[Branch | None] = ContextVar("agdbg_branch", default=None)

generator_runs: "dict[FrameType, list[tuple[OpenRun, Call | None]]]" = {}
"""The open runs whose `with` is in a generator, which a server may resume in another context each time."""
_started: "weakref.WeakKeyDictionary[object, dict[str, Siblings]]" = weakref.WeakKeyDictionary()
"""By call, or by thread outside any: the threads and the pool tasks that it has started."""
_thread_places: "weakref.WeakKeyDictionary[threading.Thread, _Place]" = weakref.WeakKeyDictionary()
_ENTERING = frozenset({"__enter__", "__aenter__", "enter_context", "enter_async_context"})
_YIELDS = inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR
_AWAITS = inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


class inside:
    """Makes a call the current one for a while."""

    __slots__ = ("_call", "_outer")

    def __init__(self, call: "Call") -> None:
        self._call = call

    def __enter__(self) -> None:
        self._outer = current_call.get()
        current_call.set(self._call)

    def __exit__(self, *_: object) -> None:
        current_call.set(self._outer)  # Not `reset`: a generator may leave in another context than it entered in.


def entering_generator() -> FrameType | None:
    """The frame of the `with` statement that is being entered, if it is a generator's."""
    frame = sys._getframe(1)
    while (caller := frame.f_back) is not None:
        is_context_manager = frame.f_code.co_flags & _YIELDS and caller.f_code.co_name in _ENTERING
        if frame.f_code.co_name not in _ENTERING and not is_context_manager:
            break
        frame = caller
    return frame if frame.f_code.co_flags & _YIELDS else None


def rejoin_generators_run() -> None:
    """If the code that is running was called from a generator with an open run, puts this context back in that run."""
    frame: FrameType | None = sys._getframe(1) if generator_runs else None
    is_in_task = False
    while frame is not None and not (opened := generator_runs.get(frame, [])[-1:]):
        is_in_task = is_in_task or bool(frame.f_code.co_flags & _AWAITS)
        frame = frame.f_back
    if frame is None:
        return
    run, record = opened[0]
    # Generators that take turns in one context leave their runs in it. A task of a loop that the generator itself runs
    # has a context of its own, which is to be believed.
    trusts_context = is_in_task and not frame.f_code.co_flags & _AWAITS
    inner = current_run.get()
    around = (inner, *inner.enclosing_runs) if inner else ()
    if run not in around or not (trusts_context or all(each.generator is None for each in around[: around.index(run)])):
        current_run.set(run)
        if record is not None:
            current_call.set(record)


def current_branch(now: int) -> Branch:
    task = current_task()
    owner = threading.get_ident() if task is None else id(task)
    branch = _current_branch.get()
    if branch is None or branch.owner != owner:
        if task is not None:
            is_alive = functools.partial(_task_is_alive, weakref.ref(task))
        else:  # A context copied into a thread is a library's worker pool, whose threads outlive their work.
            is_alive = functools.partial(bool, branch is None)
        place = _thread_places.get(threading.current_thread()) if branch is None else None
        branch = Branch(now, branch, is_alive, owner, *(place or (0, None)))
        _current_branch.set(branch)
    return branch


def _task_is_alive(reference: Callable[[], Any]) -> bool:
    task = reference()
    if task is None:
        return False
    return not task.done() if hasattr(task, "done") else getattr(task.coro, "cr_frame", None) is not None


def _next_place(kind: str) -> _Place:
    """Pool tasks are counted apart, since how many threads a pool starts depends on timing."""
    started = _started.setdefault(current_call.get() or threading.current_thread(), {})
    siblings = started.get(kind) or started.setdefault(kind, Siblings())
    return next(siblings.places), siblings


def count_threads_anew() -> None:
    """For a test's replay, in a process where earlier tests and fixtures have started threads."""
    _started.pop(threading.current_thread(), None)


def _carried(
    function: Callable[..., Any], now: Callable[[], int], place: int, siblings: Siblings
) -> Callable[..., Any]:
    call, run, parent, born = current_call.get(), current_run.get(), _current_branch.get(), now()
    implicit_run = current_implicit_run.get()

    def work(*args: Any, **kwargs: Any) -> Any:
        branch = Branch(born, parent, owner=threading.get_ident(), place=place, siblings=siblings)
        tokens: list[Any] = [current_call.set(call), current_run.set(run), _current_branch.set(branch)]
        tokens.append(current_implicit_run.set(implicit_run))
        try:
            return function(*args, **kwargs)
        finally:
            branch.is_alive = bool
            for token in tokens:
                token.var.reset(token)

    return work


@functools.cache
def follow_into_threads(now: Callable[[], int]) -> None:
    """Threads do not inherit context variables, so a tool run in a pool would fall out of its run."""
    from concurrent.futures import ThreadPoolExecutor

    start = threading.Thread.start
    submit: Callable[..., Any] = ThreadPoolExecutor.submit

    @functools.wraps(start)
    def start_in_run(thread: Any) -> None:
        rejoin_generators_run()
        if thread.name.startswith("agdbg-"):
            return start(thread)
        place, siblings = _next_place("thread")
        siblings.by_place[place] = thread
        if current_call.get() is None:
            _thread_places[thread] = place, siblings
        else:
            earlier, carried = vars(thread).get("run"), _carried(thread.run, now, place, siblings)

            def run() -> None:
                del thread.run
                if earlier is not None:
                    thread.run = earlier
                carried()

            thread.run = run
        return start(thread)

    @functools.wraps(submit)
    def submit_in_run(pool: Any, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        rejoin_generators_run()
        place, siblings = _next_place("task")
        if not type(pool).__name__.startswith("Interpreter"):
            function = _carried(function, now, place, siblings)
        siblings.by_place[place] = work = submit(pool, function, *args, **kwargs)
        if (call := current_call.get()) and (effects := call.run_record.at_work.get(call)):
            effects.note_thread(work)
        return work

    threading.Thread.start = start_in_run  # type: ignore[method-assign, assignment]
    ThreadPoolExecutor.submit = submit_in_run  # type: ignore[method-assign]
