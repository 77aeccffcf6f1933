"""Where the running code is: in which call, run and branch. Carried into the threads and pools it starts."""

import functools
import threading
import weakref
from collections.abc import Callable
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from agent_hook.control.mailbox import current_task
from agent_hook.control.stops import Branch

if TYPE_CHECKING:
    from agent_hook.calls import Call
    from agent_hook.runs import Run

current_call: ContextVar["Call | None"] = ContextVar("agdbg_call", default=None)
current_run: ContextVar["Run | None"] = ContextVar("agdbg_run", default=None)
_current_branch: ContextVar[Branch | None] = ContextVar("agdbg_branch", default=None)


def current_branch(now: int) -> Branch:
    task = current_task()
    owner = threading.get_ident() if task is None else id(task)
    branch = _current_branch.get()
    if branch is None or branch.owner != owner:
        if task is not None:
            is_alive = functools.partial(_task_is_alive, weakref.ref(task))
        else:  # A context copied into a thread is a library's worker pool, whose threads outlive their work.
            is_alive = functools.partial(bool, branch is None)
        branch = Branch(now, branch, is_alive, owner)
        _current_branch.set(branch)
    return branch


def _task_is_alive(reference: Callable[[], Any]) -> bool:
    task = reference()
    if task is None:
        return False
    return not task.done() if hasattr(task, "done") else getattr(task.coro, "cr_frame", None) is not None


def _carried(function: Callable[..., Any], now: Callable[[], int]) -> Callable[..., Any]:
    call, run, parent, born = current_call.get(), current_run.get(), _current_branch.get(), now()

    def work(*args: Any, **kwargs: Any) -> Any:
        branch = Branch(born, parent, owner=threading.get_ident())
        tokens: list[Any] = [current_call.set(call), current_run.set(run), _current_branch.set(branch)]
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
        if current_call.get() is not None and not thread.name.startswith("agdbg-"):
            earlier, carried = vars(thread).get("run"), _carried(thread.run, now)

            def run() -> None:
                del thread.run
                if earlier is not None:
                    thread.run = earlier
                carried()

            thread.run = run
        start(thread)

    @functools.wraps(submit)
    def submit_in_run(pool: Any, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        in_this_interpreter = not type(pool).__name__.startswith("Interpreter")
        work = submit(pool, _carried(function, now) if in_this_interpreter else function, *args, **kwargs)
        if (call := current_call.get()) and (footprint := call.run_record.footprints.get(call)):
            footprint.note_thread(work)
        return work

    threading.Thread.start = start_in_run  # type: ignore[method-assign, assignment]
    ThreadPoolExecutor.submit = submit_in_run  # type: ignore[method-assign]
