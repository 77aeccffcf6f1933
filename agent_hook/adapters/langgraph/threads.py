"""Interrupts that went to the program: the run is idle until the program, or the user, resumes its thread."""

import asyncio
import functools
import threading
import weakref
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import ContextVar
from typing import Any, cast

from langgraph import errors
from langgraph.errors import GraphInterrupt
from langgraph.types import Command

from agent_hook import kit
from agent_hook.adapters.langgraph.interrupt_requests import Entry, InterruptRequest
from agent_hook.adapters.langgraph.seams import BY_HAND, CONFIGURABLE
from agent_hook.adapters.langgraph.weak_values import weak_graph, weakly
from agent_hook.kit import recorded

_PATIENCE_SECONDS = 5
_LOOP_CHECK_SECONDS = 0.1
_REPLAY_CHECK_SECONDS = 0.005
_RESUMING_THREAD = "agdbg-resume"
_OPTIONS_KEPT = ("context", "durability", "interrupt_before", "interrupt_after")
_CONFIRM = (
    "The program already got this interrupt and will not see the result of a resume from here. "
    "Its own answer would then come too late, and may raise an error. Resume thread {} anyway?"
)
_STILL_RUNS = "the program's call on thread {} was refused: the debugger has resumed that thread, which still runs"
_ASKS_ANOTHER = (
    "the program's resume of thread {} was refused: the debugger has answered that interrupt, and the thread now "
    "waits at another. A further resume will answer the new one"
)

_Key = tuple[str | None, frozenset[str]]
_turns = threading.RLock()
"""Decides between a late `send` and the program's own resume, which together would run a node twice."""
_sent: dict[_Key, "InterruptedThread"] = {}
"""The threads that run on after a late `send`."""
_resuming: ContextVar[_Key | None] = ContextVar("agdbg_resuming", default=None)


class InterruptedThread:
    """What one call of an outermost graph has asked, its subgraphs' questions included."""

    def __init__(self, graph: Any, run: kit.RunHandle, config: Any, options: dict[str, Any], *, is_async: bool) -> None:
        self.run = run
        self.id = thread_id_in(config)
        self.by_hand: Any = config[CONFIGURABLE].get(BY_HAND)
        """The `GraphThread`, where the user has started or loaded it, and no program waits for the outcome."""
        if self.by_hand is not None:
            self.by_hand.adopt(run)
        config = continuing(config) | {"callbacks": None}  # The callbacks belong to a request that will be over.
        kept = {name: options[name] for name in _OPTIONS_KEPT if name in options}
        self._call: Callable[[], tuple[Any, Any, Any]] = lambda: (graph, config, kept)
        """Gives the graph, config and options of a further call. After `let_go` it may raise `Refused`."""
        self.key: _Key = self.id, frozenset(graph.nodes)
        self.is_unseen = _resuming.get() == self.key
        """The call is the debugger's, so the program does not know what it asks."""
        self._checkpointer = weakly(checkpointer_of(graph, config), "the checkpointer")
        self.can_resume = bool(checkpointer_of(graph, config)) and self.id is not None
        self.offered: list[InterruptRequest] = []
        """The requests that the user could answer and has not, whether held in place or parked."""
        self.static: InterruptRequest | None = None
        self.answered_tools: dict[tuple[Any, ...], tuple[Any, Any]] = {}
        """The arguments and outputs of tools whose interrupts the user has answered, by task and tool call."""
        self.is_taken_over = False
        """A later call has resumed the thread, and the run is now that call's to end."""
        self._is_async = is_async
        is_programs = not threading.current_thread().name.startswith(_RESUMING_THREAD)
        self._event_loop = weakref.ref(asyncio.get_running_loop()) if is_async and is_programs else None
        self._parking: kit.Parked | None = None
        self._parked: list[InterruptRequest] = []
        self._resumed: list[InterruptRequest] = []
        self._returned = threading.Event()
        self._lock = threading.Lock()

    @property
    def is_idle(self) -> bool:
        """Whether a further call can still resume it."""
        return self._parking is not None and self._parking.is_open

    def find(self, asked: object) -> InterruptRequest | None:
        # Identity is compared, because the parallel tools of one node raise interrupts with equal ids.
        return next((request for request in self.offered if request.asked is asked), None)

    def offer(self, request: InterruptRequest) -> None:
        """From here on the program's own resume joins this run, even while the request is held in place."""
        with self._lock:
            if request not in self.offered:
                self.offered.append(request)
            if self.can_resume and not self.is_taken_over and not self.is_idle:
                self._parking = kit.park(self.run, self, GraphInterrupt(), self._give_up)

    def take_answers(self, request: InterruptRequest, events: Sequence[kit.Event | None]) -> bool:
        """Says whether the request, which was held in place, is wholly answered. Otherwise the program gets it."""
        for entry, event in zip(request.entries, events, strict=False):
            entry.answer = event
        if events and request.is_answered:
            self.offered.remove(request)
            self.static = None if request is self.static else self.static
            return True
        if any(events):
            self.run.note("these approvals are one interrupt, so the program got them all, the answered ones too")
        return False

    @kit.shielded
    def park(self, request: InterruptRequest) -> None:
        if not self.can_resume or self.is_taken_over or request in self._parked:
            return
        self.offer(request)
        self._parked.append(request)
        for entry in request.new_entries():
            entry.confirm, entry.check = _CONFIRM.format(self.run.spec.thread_id), functools.partial(self._check, entry)
            if self.by_hand is not None:
                entry.confirm, entry.warning = self.by_hand.confirm, self.by_hand.warning
            if self._parking is not None:
                self._parking.add(entry, request.call, functools.partial(self._answer, entry))

    @kit.shielded
    def finish(self, error: BaseException | None, *, was_interrupted: bool) -> None:
        """The program's call is over. A program may well stop reading the stream at the interrupt."""
        if self.is_unseen and not self.is_taken_over:
            _sent.pop(self.key, None)
        self._returned.set()
        if self.is_taken_over:
            return
        is_clean = error is None or isinstance(error, GeneratorExit)
        if self._resumed and isinstance(error, ValueError) and not self._parked and errors.is_invalid_resume(error):
            self.run.note(f"the answer was not accepted: {' '.join(str(error).split())}")
            for request in self._resumed:
                self.park(request)
            is_clean, self.is_unseen = True, False
        if not (is_clean and self._parked and self.is_idle):
            self._close()
            self.run.end(GraphInterrupt() if is_clean and was_interrupted else error)

    @kit.fails_open
    def let_go(self) -> None:
        """The program's call is over, so its idle entries must not keep what the program handed to that call."""
        graph, config, options = self._call()
        parts = weak_graph(graph), weakly(config, "config"), weakly(options, "options")
        self._call = lambda: (parts[0](), parts[1](), parts[2]())
        self._resumed = []
        for request in self.offered:
            call: kit.Handle | None = request.call
            while call is not None and call != self.run:
                call.let_go()
                call = call.parent
        self.run.let_go()

    def has_checkpointer(self, checkpointer: object) -> bool:
        try:
            return self._checkpointer() is checkpointer
        except kit.Refused:
            return False

    def _close(self) -> bool:
        """Ends the waits that are left. It succeeds once."""
        was_open = self._parking is not None and self._parking.close()
        for request in list(self.offered) if was_open else ():
            request.withdraw()
        return was_open

    def _give_up(self, error: BaseException) -> None:
        """Nobody will resume the thread. A call that is still under way ends the run itself."""
        if self._returned.is_set():
            self.run.end(error)
        elif not isinstance(error, kit.Aborted):  # An abort releases the other waits itself.
            for request in list(self.offered):
                request.withdraw()

    def follow(self, earlier: "InterruptedThread") -> None:
        """The earlier call's questions are kept, since they come back if the answer fails their `response_schema`."""
        self._resumed, self.answered_tools = earlier._parked, earlier.answered_tools

    def hand_over(self, given: object) -> bool:
        """Gives the run to a call that resumes the thread with this input. It succeeds once."""
        resume: Any = given.resume if isinstance(given, Command) else None
        self.is_taken_over = True
        for request in self._parked:
            is_by_id = isinstance(resume, dict) and not request.is_static and request.id in resume
            if self._parking is not None and (is_by_id or len(self._parked) == 1):
                for entry in request.entries:
                    self._parking.settle(entry, kit.Event("resume", resume[request.id] if is_by_id else resume))
        return self._close()

    def is_named_in(self, given: object) -> bool:
        resume = given.resume if isinstance(given, Command) else None
        return isinstance(resume, dict) and any(not each.is_static and each.id in resume for each in self._parked)

    def refuse(self, why: str) -> kit.Refused:
        self.run.note(message := why.format(self.run.spec.thread_id))
        return kit.Refused(f"agdbg: {message}")

    def abandon(self) -> None:
        if self._close():
            self._give_up(GraphInterrupt())

    # A resume from the debugger. All of this runs on threads of the hook.

    def _check(self, entry: Entry, event: kit.Event) -> None:
        entry.value_of(event)
        if not self._returned.wait(_PATIENCE_SECONDS):
            raise kit.Refused("the program has not finished the call that was interrupted")
        if self.by_hand is not None:
            self.by_hand.check()
            return
        asked = {request.id for request in self._parked if not request.is_static}
        graph, config, _ = self._call()
        reading = self._start(graph.aget_state if self._is_async else graph.get_state, config)
        try:
            error = reading.exception(_PATIENCE_SECONDS)
        except TimeoutError:
            raise kit.Refused(
                "the thread's checkpointer does not answer; is the program's event loop blocked?"
            ) from None
        if error is not None:
            raise kit.Refused(f"the thread's checkpointer can no longer be read ({type(error).__name__}: {error})")
        if not asked <= {each.id for each in reading.result().interrupts}:
            raise kit.Refused("the thread no longer waits at this interrupt: it was resumed or changed elsewhere")

    def _answer(self, entry: Entry, event: kit.Event) -> str:
        with self._lock:
            entry.answer = event
            left = sum(each.answer is None for request in self._parked for each in request.entries)
        if left:  # A partial resume would run the unanswered nodes again for nothing.
            return f"sent {event.type}; the thread resumes once everything is answered ({left} to go)"
        if self.by_hand is not None:
            self._resume()
            return f"sent {event.type}; thread {self.run.spec.thread_id} runs on"
        with _turns:
            if not self.is_idle:
                raise kit.Refused(f"{event.type} did not reach the thread: the program has just gone on with it")
            resumed = self._resume()  # Its call waits for this lock before it begins.
            _sent[self.key] = self
        resumed.add_done_callback(self._give_turn_back)
        return f"sent {event.type}; the thread runs on, unseen by the program"

    def _give_turn_back(self, resumed: object) -> None:
        """For a call that failed before it began. Any other has done this at its `finish`."""
        with _turns:
            if _sent.get(self.key) is self:
                del _sent[self.key]

    def repeat_late_answers(self) -> kit.Flow[None]:
        """A replay gives them before the program goes on, which would not pause for as long as it did for the user."""
        entries = [entry for request in self._parked for entry in request.entries]
        if not entries or self._parking is None or not self.run.is_in_replay:
            return
        for entry, event in zip(entries, recorded.late_answers(self.run, entries), strict=True):
            if event is not None:
                entry.answer = event
                self._parking.settle(entry, event, is_replayed=True)
        if all(request.is_answered for request in self._parked):
            resumed = self._resume()
            while not resumed.done():
                yield kit.Delay(_REPLAY_CHECK_SECONDS)

    def _resume(self) -> Future[Any]:
        answers = {request.id: request.resume_value() for request in self._parked if not request.is_static}
        if self.by_hand is not None:
            return cast(Future[Any], self.by_hand.resume(Command(resume=answers) if answers else None))
        graph, config, options = self._call()
        invoke = graph.ainvoke if self._is_async else graph.invoke
        return self._start(invoke, Command(resume=answers) if answers else None, config, **options)

    def _start(self, method: Any, *args: Any, **kwargs: Any) -> Future[Any]:
        """Runs the method on the program's event loop while that lives, since an async checkpointer is bound to it."""
        loop = self._event_loop() if self._event_loop else None

        def work() -> Any:
            _resuming.set(self.key)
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


def thread_id_in(config: Any) -> str | None:
    given = config[CONFIGURABLE].get("thread_id")
    return None if given is None else str(given)


def checkpointer_of(graph: Any, config: Any) -> Any:
    return config.get(CONFIGURABLE, {}).get("__pregel_checkpointer") or graph.checkpointer


def continuing(config: Any) -> dict[str, Any]:
    """The config for a further call on the same thread, from its latest checkpoint."""
    configurable = {key: value for key, value in config.get(CONFIGURABLE, {}).items() if key != "checkpoint_id"}
    return {key: value for key, value in config.items() if key != "run_id"} | {CONFIGURABLE: configurable}


def resumed_by(graph: Any, given: Any, config: Any) -> InterruptedThread | kit.Refused | None:
    """The idle thread that this call takes over, or what it must raise. New input ends the idle run of its thread."""
    key = thread_id_in(config), frozenset(graph.nodes)
    if key[0] is None:
        return None
    with _turns:
        is_programs = _resuming.get() != key
        if is_programs and (running := _sent.get(key)):
            return running.refuse(_STILL_RUNS)
        idle: list[InterruptedThread] = [parked.key for parked in kit.parked(InterruptedThread)]
        alike = [each for each in idle if each.key == key]
        same = [each for each in alike if each.has_checkpointer(checkpointer_of(graph, config))]
        if given is not None and not isinstance(given, Command):
            for each in same:
                each.abandon()
            return None
        # A server may compile its graph, and open its database, anew for each request.
        for each in same or alike:
            if is_programs and each.is_unseen and not each.is_named_in(given):
                each.is_unseen = False
                return each.refuse(_ASKS_ANOTHER)
            if each.hand_over(given):
                return each
    return None
