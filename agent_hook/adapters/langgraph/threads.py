"""Interrupts that went to the program: the run is idle until the program, or the user, resumes its thread."""

import asyncio
import contextlib
import functools
import threading
import weakref
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import TYPE_CHECKING, Any

from langgraph import errors
from langgraph.errors import GraphInterrupt
from langgraph.types import Command

from agent_hook.adapters.langgraph.interrupt_requests import Entry, Inquiry
from agent_hook.adapters.langgraph.late_answers import recorded_late_answers
from agent_hook.adapters.langgraph.seams import CONFIGURABLE
from agent_hook.adapters.langgraph.weak_values import weak_graph, weakly
from agent_hook.capture.walk import capture
from agent_hook.control.waiting import Verdict
from agent_hook.engine.flow import Delay, Flow
from agent_hook.engine.questions import Event
from agent_hook.errors import Aborted, Refused
from agent_hook.shield import fails_open, shielded

if TYPE_CHECKING:
    from agent_hook.adapters.langgraph.graph_run import GraphRun

_PATIENCE_SECONDS = 5
_LOOP_CHECK_SECONDS = 0.1
_REPLAY_CHECK_SECONDS = 0.005
_RESUMING_THREAD = "agdbg-resume"
_OPTIONS_KEPT = ("context", "durability", "interrupt_before", "interrupt_after")
_CONFIRM = (
    "The program already got this interrupt and will not see the result of a resume from here. "
    "Its own answer would then come too late. Resume thread {} anyway?"
)

_waiting: list["Thread"] = []
_lock = threading.Lock()


class Thread:
    """What one call of an outermost graph has asked, its subgraphs' questions included."""

    def __init__(self, graph: Any, run: "GraphRun", config: Any, options: dict[str, Any], *, is_async: bool) -> None:
        self.run = run
        config = continuing(config) | {"callbacks": None}  # Those belong to a request that will be over.
        kept = {name: options[name] for name in _OPTIONS_KEPT if name in options}
        self._call: Callable[[], tuple[Any, Any, Any]] = lambda: (graph, config, kept)
        """Gives the graph, config and options of a further call. After `let_go` it may raise `Refused`."""
        self.node_names = frozenset(graph.nodes)
        self._checkpointer = weakly(checkpointer_of(graph, config), "the checkpointer")
        self.can_resume = bool(checkpointer_of(graph, config)) and run.thread_id is not None
        self.offered: list[Inquiry] = []
        self.static: Inquiry | None = None
        self.is_taken_over = False
        """A later call has resumed the thread, and the run is now that call's to end."""
        self.is_async = is_async
        is_programs = not threading.current_thread().name.startswith(_RESUMING_THREAD)
        self._event_loop = weakref.ref(asyncio.get_running_loop()) if is_async and is_programs else None
        self._parked: list[Inquiry] = []
        self._resumed: list[Inquiry] = []
        self._returned = threading.Event()
        self._answering = threading.Lock()

    def find(self, asked: Any) -> Inquiry | None:
        # By identity: the parallel tools of one node raise interrupts with equal ids.
        return next((inquiry for inquiry in self.offered if inquiry.asked is asked), None)

    def offer(self, inquiry: Inquiry) -> None:
        self.offered.append(inquiry)
        with _lock:
            if self.can_resume and not self.is_taken_over and self not in _waiting:
                _waiting.append(self)

    def forget(self, inquiry: Inquiry) -> None:
        self.offered.remove(inquiry)
        self.static = None if inquiry is self.static else self.static

    @shielded
    def park(self, inquiry: Inquiry) -> None:
        if not self.can_resume or self.is_taken_over or inquiry in self._parked:
            return
        self.offer(inquiry)
        self._parked.append(inquiry)
        for entry in inquiry.new_entries():
            entry.confirm, entry.check_thread, entry.warning = _CONFIRM.format(self.run.thread_id), self._check, None
            entry.park(self._on_wait_over, functools.partial(self._answer, entry))

    @shielded
    def finish(self, error: BaseException | None, *, was_interrupted: bool) -> None:
        """The program's call is over. A program may well stop reading the stream at the interrupt."""
        self._returned.set()
        if self.is_taken_over:
            return
        is_clean = error is None or isinstance(error, GeneratorExit)
        if self._resumed and isinstance(error, ValueError) and not self._parked and errors.is_invalid_resume(error):
            self.run.note(f"the answer was not accepted: {' '.join(str(error).split())}")
            for inquiry in self._resumed:
                self.park(inquiry)
            is_clean = True
        if not (is_clean and self._parked and self in _waiting):
            self._close()
            self.run.end(GraphInterrupt() if is_clean and was_interrupted else error)

    @fails_open
    def let_go(self) -> None:
        """The program's call is over, so its idle entries must not keep what the program handed to that call."""
        if self.is_taken_over or self not in _waiting:
            return
        graph, config, options = self._call()
        parts = weak_graph(graph), weakly(config, "config"), weakly(options, "options")
        self._call = lambda: (parts[0](), parts[1](), parts[2]())
        self._resumed = []
        for inquiry in self.offered:
            self.run.let_go(inquiry.call)

    def has_checkpointer(self, checkpointer: Any) -> bool:
        try:
            return self._checkpointer() is checkpointer
        except Refused:
            return False

    def _close(self) -> bool:
        """Ends the waits that are left. It succeeds once."""
        with _lock:
            if self not in _waiting:
                return False
            _waiting.remove(self)
        for entry in [entry for inquiry in self.offered for entry in inquiry.entries]:
            if entry.waiting is not None:
                self.run.session.gate.release_if_open(entry.waiting.hold.id, Verdict("withdrawn"))
        return True

    def _on_wait_over(self, verdict: Verdict) -> None:
        if verdict.how == "abort":  # Control releases the other entries itself.
            self.offered.clear()
        if verdict.how in ("abort", "withdrawn") and self._close() and self._returned.is_set():
            self.run.end(Aborted() if verdict.how == "abort" else GraphInterrupt())

    def follow(self, earlier: "Thread") -> None:
        """Its questions come back if the answer fails their `response_schema`."""
        self._resumed = earlier._parked

    def hand_over(self, given: Any) -> bool:
        """To a call that resumes the thread with the input `given`."""
        resume = given.resume if isinstance(given, Command) else None
        self.is_taken_over = True
        for inquiry in self._parked:
            is_by_id = isinstance(resume, dict) and not inquiry.is_static and inquiry.asked.id in resume
            if is_by_id or len(self._parked) == 1:
                for entry in inquiry.entries:
                    entry.settle("resume", resume[inquiry.asked.id] if is_by_id else resume)  # type: ignore[index]
        return self._close()

    def abandon(self) -> None:
        if self._close() and self._returned.is_set():
            self.run.end(GraphInterrupt())

    # A resume from the debugger. All of this runs on threads of the hook.

    def _check(self) -> None:
        if not self._returned.wait(_PATIENCE_SECONDS):
            raise Refused("the program has not finished the call that was interrupted")
        asked = {inquiry.asked.id for inquiry in self._parked if not inquiry.is_static}
        graph, config, _ = self._call()
        reading = self._start(graph.aget_state if self.is_async else graph.get_state, config)
        try:
            error = reading.exception(_PATIENCE_SECONDS)
        except TimeoutError:
            raise Refused("the thread's checkpointer does not answer; is the program's event loop blocked?") from None
        if error is not None:
            raise Refused(f"the thread's checkpointer can no longer be read ({type(error).__name__}: {error})")
        if not asked <= {each.id for each in reading.result().interrupts}:
            raise Refused("the thread no longer waits at this interrupt: it was resumed or changed elsewhere")

    def _answer(self, entry: Entry, event: Event) -> str:
        with self._answering:
            entry.answer = event
            left = sum(each.answer is None for inquiry in self._parked for each in inquiry.entries)
        if left:  # A partial resume would run the unanswered nodes again for nothing.
            return f"sent {event.type}; the thread resumes once everything is answered ({left} to go)"
        self._resume()
        return f"sent {event.type}; the thread runs on, unseen by the program"

    def repeat_late_answers(self) -> Flow[None]:
        """In a replay, before the program goes on: it will not leave the pause in which the user gave them."""
        entries = [entry for inquiry in self._parked for entry in inquiry.entries]
        if not entries or self.run.session.answers is None or self not in _waiting:
            return
        for entry, event in recorded_late_answers(self.run, entries) or ():
            if entry.waiting is not None:
                entry.answer, said = event, {"event": event.type, "data": capture(event.data)}
                with contextlib.suppress(Refused):
                    entry.waiting.release("replay", event, **said)
        if all(inquiry.is_answered for inquiry in self._parked):
            resumed = self._resume()
            while not resumed.done():
                yield Delay(_REPLAY_CHECK_SECONDS)

    def _resume(self) -> Future[Any]:
        answers = {inquiry.asked.id: inquiry.resume_value() for inquiry in self._parked if not inquiry.is_static}
        graph, config, options = self._call()
        invoke = graph.ainvoke if self.is_async else graph.invoke
        return self._start(invoke, Command(resume=answers) if answers else None, config, **options)

    def _start(self, method: Any, *args: Any, **kwargs: Any) -> Future[Any]:
        """On the program's event loop while that runs, since an async checkpointer is bound to it."""
        loop = self._event_loop() if self._event_loop else None

        def work() -> Any:
            if loop is not None and loop.is_running():
                there = asyncio.run_coroutine_threadsafe(method(*args, **kwargs), loop)
                while not there.done() and loop.is_running():
                    wait([there], _LOOP_CHECK_SECONDS)
                if self.is_taken_over and not there.done():
                    return None
                if self.is_taken_over or not there.cancel():  # Otherwise the loop ended before it got to this.
                    return there.result()
            outcome = method(*args, **kwargs)
            return asyncio.run(outcome) if isinstance(outcome, Coroutine) else outcome

        pool = ThreadPoolExecutor(1, _RESUMING_THREAD)
        started = pool.submit(work)
        pool.shutdown(wait=False)
        return started


def checkpointer_of(graph: Any, config: Any) -> Any:
    return config.get(CONFIGURABLE, {}).get("__pregel_checkpointer") or graph.checkpointer


def continuing(config: Any) -> dict[str, Any]:
    """The config for a further call on the same thread, from its latest checkpoint."""
    configurable = {key: value for key, value in config.get(CONFIGURABLE, {}).items() if key != "checkpoint_id"}
    return {key: value for key, value in config.items() if key != "run_id"} | {CONFIGURABLE: configurable}


def resumed_by(graph: Any, given: Any, config: Any, thread_id: str | None) -> Thread | None:
    """The idle thread that this call takes over. A call with new input ends the idle run of its thread."""
    with _lock:
        alike = [each for each in _waiting if each.run.thread_id == thread_id]
    alike = [each for each in alike if each.node_names == graph.nodes.keys()]
    same = [each for each in alike if each.has_checkpointer(checkpointer_of(graph, config))]
    if given is None or isinstance(given, Command):
        # A server may compile its graph, and open its database, anew for each request.
        return next((each for each in reversed(same or alike) if each.hand_over(given)), None)
    for each in same:
        each.abandon()
    return None
