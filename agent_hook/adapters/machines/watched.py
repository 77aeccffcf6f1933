"""One model of one machine, as the hook follows it. Nothing is stored on either, so they copy and pickle as ever."""

import asyncio
import contextlib
import time
import weakref
from collections.abc import AsyncIterator, Callable, Generator, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from agent_hook.adapters.machines.chart import Chart
from agent_hook.adapters.machines.delivery import Delivery, current_delivery, misfitting
from agent_hook.adapters.machines.lock import current_injection
from agent_hook.adapters.machines.payloads import Callbacks, Payload
from agent_hook.adapters.machines.repeating import Repeater
from agent_hook.adapters.machines.rest import Rest
from agent_hook.adapters.machines.run import MachineRun, Transition
from agent_hook.adapters.machines.view import Known, View
from agent_hook.capture.locations import calling_line
from agent_hook.capture.scalars import safe_text
from agent_hook.capture.shapes import stored_attributes
from agent_hook.control import catalog
from agent_hook.engine.calls import Call
from agent_hook.engine.flow import Delay, Waitable, follow, follow_async
from agent_hook.engine.position import current_branch
from agent_hook.errors import Aborted
from agent_hook.protocol.events import Enter
from agent_hook.protocol.nesting import outwards
from agent_hook.shield import shielded
from agent_hook.statechart.chart import Active

if TYPE_CHECKING:
    from agent_hook.adapters.machines.registry import Registry

_POLL_SECONDS = 0.002


class Watched(View):
    def __init__(self, registry: "Registry", known: Known, model: Callable[[], Any]) -> None:
        super().__init__(known, model)
        self.registry, self.session, self.lock = registry, registry.session, known.lock
        self.family = f"{type(self.machine()).__name__} {type(model()).__name__}"
        self.where = calling_line()
        self.branch = current_branch(self.session.journal.seq)
        self.loop: Callable[[], asyncio.AbstractEventLoop | None] = lambda: None
        self.stirred = time.monotonic()
        self.last_run: MachineRun | None = None
        """The latest that has begun."""
        self.rest: Rest | None = None
        self.repeater = Repeater(self)
        self._run: MachineRun | None = None
        self._declared: Chart | None = None
        self._recorded: Active = ()
        self._working = 0
        self._is_retired = False
        self._note_loop()

    def is_finished(self) -> bool:
        return self._is_retired or super().is_finished()

    @shielded
    def look(self, step: Transition | None = None) -> None:
        self.arrive(getattr(self.holder(), self.attribute, None), step)

    @shielded
    def arrive(self, value: Any, step: Transition | None) -> None:
        """The machine has this state value now, by that transition or because the program set it."""
        with self.lock.mutex:
            self._value, run = value, self.last_run
            is_expected = step is not None and step.awaits_entry
            if run is None or run.frame.ended is not None or (self.active == self._recorded and not is_expected):
                return
            self.leave_rest()
            active, before = self.active, self._recorded
            entered = next((state for state in active if state not in before), active[0])
            enter = Enter(call=(step or run).id, state=entered, active=list(active))
            if step is not None and is_expected:
                enter.state, enter.event, step.awaits_entry = step.name, step.event, False
            run.snapshot(step or run)
            self._recorded = active
            self.session.journal.write(enter)

    def current_step(self) -> Transition | None:
        for call in outwards(self.session.open_call()):
            if isinstance(call, Transition) and call.watched is self:
                return call if call.frame.ended is None else None
        return None

    # Its run.

    @property
    def run(self) -> MachineRun:
        """It begins only once the machine moves or rests for a while: many are built and never used."""
        if self._run is None:
            self._run = MachineRun(self, *self.registry.places.place(self))
        return self._run

    @shielded
    def open_run(self) -> MachineRun:
        with self.lock.mutex:
            run, chart = self.run, self.chart
            if run is not self.last_run:
                self.last_run, self._declared, self._recorded = run, None, ()
                run.begin()
                self.registry.places.end_with_parent(self, run)
            if chart is not self._declared:
                self.leave_rest()
                self._declared = chart
                run.declare(chart.graph)
                for name in chart.spellings.values():
                    catalog.note("state", name)
            self.arrive(self._value, None)
            return run

    @shielded
    def end_run(self, error: BaseException | None = None) -> None:
        with self.lock.mutex, self.kept_alive() as is_alive:
            self.registry.unlist(self)
            self.leave_rest()
            run, self._run = self._run, None
            if run is not None and run is self.last_run:
                run.state = run.state if is_alive else None
                run.end(error)

    def retire(self) -> None:
        """The program is done with it, perhaps in one of its own callbacks."""
        with self.lock.mutex:
            self._is_retired = True
            if not self._working:
                self.end_run()

    # At rest.

    @shielded
    def settle(self) -> Rest | None:
        """Shows it as idle, unless it is at work or finished."""
        with self.lock.mutex:
            if self._working or self.is_finished():
                return None
            if self.attribute in stored_attributes(self.holder()):  # A property may run a query.
                self.look()
            run = self.open_run()
            if run is not None and (self.rest is None or self.rest.is_over):
                self.rest = Rest(self, run)
            return self.rest

    def leave_rest(self, how: str = "withdrawn", event: str | None = None, data: Any = None) -> None:
        rest, self.rest = self.rest, None
        if rest is not None:
            rest.end(how, event, data)

    # At work.

    def admission(self) -> Generator[Waitable, Any, None]:
        """Takes the lock, which the caller releases."""
        if self.session.answers is not None and current_injection.get() is None:
            yield from self.repeater.overdue()
        yield from self.lock.acquire()

    @contextlib.contextmanager
    def working(self) -> Iterator[None]:
        """Around a trigger, and around any part of one."""
        follow(self.admission())
        with self._admitted():
            yield

    @contextlib.asynccontextmanager
    async def working_async(self) -> AsyncIterator[None]:
        await follow_async(self.admission())
        with self._admitted():
            yield

    @contextlib.contextmanager
    def _admitted(self) -> Iterator[None]:
        with self.lock.mutex:
            self._working += 1
            is_outermost = self._working == 1
        try:
            if is_outermost:
                self._note_loop()
                self.look()
            run, caller = self._run_for_event(), self.session.open_call()
            if run is None or (caller is not None and caller.run_record is run):
                yield
            else:
                run.is_triggered_by_tool = current_injection.get() is None and _is_in_tool(caller, run)
                with run.inside():
                    yield
        finally:
            self._stop_working()
            self.lock.release()

    def pause(self, goes_on: Callable[[], bool]) -> Generator[Waitable, Any, None]:
        """Inside `working`: the library waits for a timer, and meanwhile the machine is at rest."""
        self._stop_working()
        self.lock.release()
        try:
            while goes_on():
                yield Delay(_POLL_SECONDS)
            yield from self.admission()
        except BaseException:
            self.lock.barge()
            raise
        finally:
            with self.lock.mutex:
                self._working += 1

    @shielded
    def _run_for_event(self) -> MachineRun | None:
        """What a finished machine refuses belongs to the run that ended."""
        has_ended = self.last_run is not None and self.last_run.frame.ended is not None
        return None if has_ended and self.is_finished() else self.open_run()

    @shielded
    def _stop_working(self) -> None:
        with self.lock.mutex:
            self._working -= 1
            self.stirred = time.monotonic()
            if self._working:
                return
            if self._run is not None and self._run.frame.aborted_run is not None:
                self.end_run(Aborted())
            if self.is_finished():
                self.end_run()
            else:
                self.registry.list_first(self)

    def _note_loop(self) -> None:
        if self.is_async and (loop := asyncio._get_running_loop()) is not None:
            self.loop = weakref.ref(loop)

    @shielded
    def turn_away(self, event: str, payload: Payload) -> None:
        """For an event that the library refuses before it looks for a transition."""
        self._run_for_event()
        with Delivery(self, event, payload):
            pass

    def check_payload(self, callbacks: Callable[[], Callbacks]) -> None:
        """Which of an event's transitions must take an injected payload is known only once the guards have chosen."""
        delivery = current_delivery.get()
        if delivery is None or delivery.watched is not self or delivery.injection is None or delivery.is_taken:
            return
        if misfit := shielded(lambda: callbacks().misfit(delivery.payload))():
            delivery.refusal = misfitting(delivery.event, misfit)
            raise delivery.refusal

    @shielded
    def transition(self, source: str, targets: Sequence[str], event: str | None, payload: Payload) -> Transition:
        """The step for a transition whose guards have passed. One without a target is named after its source."""
        delivery, injection = current_delivery.get(), current_injection.get()
        with self.lock.mutex:
            self.open_run()
            if delivery is not None and delivery.watched is self:
                delivery.is_taken = True
            if injection is not None and injection.watched is self and injection.delivery is not None:
                self.leave_rest(injection.how, injection.event, injection.data)
            self.leave_rest("program", event, payload.shown or None)
            caller = self.session.open_call()
            parent = caller if caller is not None and caller.run_record is self.run else self.run
            step = Transition(self, parent, targets[0] if targets else source, event and safe_text(event), payload)
            entered = self.chart.crossed(self.active, targets)[1]
            step.other_names = [*entered, *filter(None, map(self.chart.spellings.get, entered))]
            step.awaits_entry, step.is_observed = bool(targets), self.run.is_triggered_by_tool
            if injection is not None and injection.watched is self:
                injection.steps.add(step)
            return step


def _is_in_tool(call: Call | None, run: MachineRun) -> bool:
    """Inside a call that a replay answers, and that the machine outlives."""
    while call is not None and call is not run.parent:
        if call.kind in ("model", "tool"):
            return True
        call = call.parent
    return False
