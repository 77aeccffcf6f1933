"""Carries out the runs, and tells the debugger whether any is under way and how the last one ended."""

import asyncio
import contextlib
import contextvars
import functools
import inspect
import itertools
import json
import queue
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import Any

from msgspec.structs import replace

from agent_hook.capture.failures import capture_failure
from agent_hook.capture.locations import is_hook_file, is_program_file
from agent_hook.capture.redact import redact
from agent_hook.capture.scalars import safe_text
from agent_hook.capture.walk import capture
from agent_hook.engine.calls import Host
from agent_hook.errors import Aborted, Refused
from agent_hook.kit.starting import Startable, Thread
from agent_hook.protocol.commands import Imported
from agent_hook.protocol.events import Found
from agent_hook.protocol.starting import STORAGE_NOTE
from agent_hook.protocol.values import untyped
from agent_hook.shield import say

_LONGEST_OUTCOME = 400


def brief(value: Any) -> str:
    text = json.dumps(untyped(capture(value)), ensure_ascii=False, default=str)
    return text if len(text) <= _LONGEST_OUTCOME else f"{text[:_LONGEST_OUTCOME]}…"


class Runs:
    """A run gets the main thread if that is free, since what the import made, such as a connection, may need it."""

    _startable: Startable
    _loop: asyncio.AbstractEventLoop

    def __init__(self, session: Host, name: str) -> None:
        self.name = safe_text(name)
        self.is_serving = threading.Event()
        self._session = session
        self._for_main_thread: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._main_thread_is_taken = threading.Lock()
        self._tasks: set[asyncio.Task[None]] = set()
        self._stopped = asyncio.Event()
        self._status = Imported(name=self.name)
        self._publish()

    def _publish(self, **changed: Any) -> None:
        with self._session.gate.changing():
            self._session.gate.imported = self._status = replace(self._status, **changed)

    def count(self, change: int) -> None:
        with self._session.gate.lock:
            self._publish(under_way=self._status.under_way + change)

    def serve(self, startable: Startable, runner: asyncio.Runner) -> None:
        """On the main thread, until `stop`."""
        self._startable, self._loop, self._context = startable, runner.get_loop(), contextvars.copy_context()
        self.is_serving.set()
        self._publish(is_ready=True, has_threads=startable.threads is not None)
        if inspect.iscoroutinefunction(startable.run):
            runner.run(self._stopped.wait())
        else:
            for work in iter(self._for_main_thread.get, None):
                work()

    def stop(self) -> None:
        self._for_main_thread.put(None)
        self._loop.call_soon_threadsafe(self._stopped.set)

    def submit(self, given: Any, thread: Thread) -> Future[None]:
        done: Future[None] = Future()
        context, run = self._context.copy(), self._startable.run
        with self._session.gate.lock:
            thread.runs_under_way += 1
            thread.last_run = done
            self.count(+1)
        if thread.is_from_storage:
            self._session.journal.write(Found(key=STORAGE_NOTE, data={"runs": True}))

        def work(then: Callable[[], object]) -> None:
            with self._reporting(thread, done) as results:
                try:
                    results.append(run(given, thread))
                finally:
                    then()

        async def work_async() -> None:
            with self._reporting(thread, done) as results:
                results.append(await run(given, thread))

        def begin_task() -> None:
            self._tasks.add(task := self._loop.create_task(work_async(), context=context))
            task.add_done_callback(self._tasks.discard)

        if inspect.iscoroutinefunction(run):
            self._loop.call_soon_threadsafe(begin_task)
        elif self._main_thread_is_taken.acquire(blocking=False):
            self._for_main_thread.put(functools.partial(context.run, work, self._main_thread_is_taken.release))
        else:
            threading.Thread(target=context.run, args=(work, bool), name="agdbg-run", daemon=True).start()
        return done

    @contextlib.contextmanager
    def _reporting(self, thread: Thread, done: Future[None]) -> Iterator[list[Any]]:
        """Whatever ends a run, the process goes on waiting for the next."""
        results: list[Any] = []
        thread.is_finished, outcome = True, "was interrupted"
        try:
            yield results
            outcome = f"returned {brief(results[0])}" if thread.is_finished else "stopped to wait for an answer"
        except Aborted:
            outcome = "was aborted"
        except asyncio.CancelledError:
            outcome = "was cancelled"
        except Refused as refusal:
            outcome = f"could not run: {refusal}"
        except (Exception, SystemExit, BaseExceptionGroup) as error:
            failure = capture_failure(error, with_traceback=False)
            outcome = f"raised {failure.type}: {failure.message[:_LONGEST_OUTCOME]}"
            print_traceback(error)
        finally:
            gate = self._session.gate
            # A replay answers a question before the run that asked it is over, and the answer's run tells how it ended.
            is_answered = bool(results) and thread.last_run is not done
            if not (gate.is_attached or is_answered):
                say(f"{self.name} {outcome}")
            with gate.lock:
                thread.is_finished &= bool(results)
                thread.runs_under_way -= 1
                if not is_answered:
                    self._publish(outcome=safe_text(outcome), ended=self._status.ended + 1)
                self.count(-1)
            done.set_result(None)


def print_traceback(error: BaseException) -> None:
    """As Python would at the end of a script: from the program's first frame, and without the hook's own."""
    shown = traceback.TracebackException.from_exception(error)
    frames = [frame for frame in shown.stack if not is_hook_file(frame.filename)]
    from_program = list(itertools.dropwhile(lambda frame: not is_program_file(frame.filename), frames))
    shown.stack[:] = from_program if from_program or isinstance(error, SyntaxError) else frames
    print(redact("".join(shown.format())), end="", file=sys.stderr, flush=True)
