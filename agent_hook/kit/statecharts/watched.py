"""A machine at work: its triggers, the events that they deliver, and the transitions that follow."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from types import TracebackType

from agent_hook.capture.scalars import safe_text
from agent_hook.engine import placing, specs
from agent_hook.engine.calls import ActiveRun, Call
from agent_hook.engine.flow import Delay, Flow, follow, follow_async
from agent_hook.engine.position import inside
from agent_hook.errors import Aborted
from agent_hook.kit.statecharts.delivery import Delivery, current_delivery, misfitting
from agent_hook.kit.statecharts.injection import Injection, current_injection
from agent_hook.kit.statecharts.payloads import Callbacks, Payload
from agent_hook.kit.statecharts.recorded import RecordedMachine
from agent_hook.kit.statecharts.repeating import Repeater
from agent_hook.kit.statecharts.rest import Rest
from agent_hook.kit.statecharts.transition import Transition
from agent_hook.kit.statecharts.view import Link, M
from agent_hook.protocol.commands import Ack, Send
from agent_hook.protocol.nesting import outwards
from agent_hook.shield import shielded

_POLL_SECONDS = 0.002


class Working:
    """For `with` and `async with`, which each wait for the machine's lock in their own way."""

    def __init__(self, admission: Flow[None], block: AbstractContextManager[None]) -> None:
        self._admission, self._block = admission, block

    def __enter__(self) -> None:
        follow(self._admission)
        self._block.__enter__()

    async def __aenter__(self) -> None:
        await follow_async(self._admission)
        self._block.__enter__()

    def __exit__(self, cls: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        self._block.__exit__(None, None, None)

    async def __aexit__(self, cls: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        self._block.__exit__(None, None, None)


class WatchedMachine(RecordedMachine[M]):
    """One model of one machine. Nothing is stored on either, so they copy and pickle as ever."""

    def __init__(self, link: Link) -> None:
        super().__init__(link)
        self.repeater = Repeater(self)
        self.moved_at = time.monotonic()
        self._is_triggered_by_tool = False

    def _send_at_rest(self, rest: Rest, command: Send) -> Ack:
        return Injection.by_hand(self, rest, command).send()

    def _own_injection(self) -> Injection | None:
        injection = current_injection.get()
        return injection if injection is not None and injection.machine is self else None

    def _own_delivery(self) -> Delivery | None:
        delivery = current_delivery.get()
        return delivery if delivery is not None and delivery.machine is self else None

    # Triggers.

    def working(self) -> Working:
        """Around a trigger, and around any part of one. It waits while an injected event has the machine."""
        return Working(self._admission(), self._at_work())

    @contextlib.contextmanager
    def queueing(self) -> Iterator[None]:
        """Like `working`, around code that only queues an event, and so does not end a rest."""
        follow(self._admission())
        try:
            yield
        finally:
            self.lock.release()

    def would_wait(self) -> bool:
        """Whether `working` could wait here, for code that cannot. Ask under `lock.mutex`."""
        may_be_overtaken = self.session.answers is not None and self.lock.is_free  # A recorded `send` may be due.
        return may_be_overtaken or self.lock.shuts_out(current_injection.get())

    def _admission(self) -> Flow[None]:
        """Takes the lock, which the caller releases."""
        if self.session.answers is not None and current_injection.get() is None:
            yield from self.repeater.overdue()
        yield from self.lock.acquire(current_injection.get())

    @contextlib.contextmanager
    def _at_work(self) -> Iterator[None]:
        with self.lock.mutex:
            self._working += 1
            is_outermost = self._working == 1
        try:
            if is_outermost:
                self._note_loop()
                self.look()
            run, caller = self._run_for_event(), placing.open_call(self.session)
            if run is None or (caller is not None and caller.run_record is run):
                yield
            else:
                self._is_triggered_by_tool = current_injection.get() is None and _is_in_tool(caller, run)
                with inside(run):
                    yield
        finally:
            self._stop_working()
            self.lock.release()

    @shielded
    def _run_for_event(self) -> ActiveRun | None:
        """What a finished machine refuses belongs to the run that ended."""
        has_ended = self.last_run is not None and self.last_run.frame.ended is not None
        return None if has_ended and self.is_finished() else self._open_run()

    @shielded
    def _stop_working(self) -> None:
        with self.lock.mutex:
            self._working -= 1
            self.moved_at = time.monotonic()
            if self._working:
                return
            if self._run is not None and self._run.frame.aborted_run is not None:
                self.end_run(Aborted())
            if self.is_finished():
                self.end_run()
            else:
                self._listing.put_first(self.family, self)

    def let_program_in(self) -> None:
        """Inside `working`: if this trigger is an injected one, the program's own no longer wait for it."""
        if injection := self._own_injection():
            self.lock.give_way(injection)

    def rest_while(self, goes_on: Callable[[], object]) -> Flow[None]:
        """Inside `working`: the library waits for a timer, and meanwhile the machine is at rest."""
        self._stop_working()
        self.lock.release()
        try:
            if (injection := self._own_injection()) and not injection.is_over:
                current_injection.set(None)
                injection.conclude()
            while goes_on():
                yield Delay(_POLL_SECONDS)
            yield from self._admission()
        except BaseException:
            self.lock.acquire_at_once()
            raise
        finally:
            with self.lock.mutex:
                self._working += 1

    # Events.

    def delivering(self, event: str, payload: Payload) -> Delivery:
        """Around the library's handling of one event. Unless a transition is taken inside, a refusal is recorded."""
        delivery, injection = Delivery(self, event, payload), self._own_injection()
        if injection is not None and injection.delivery is None:
            injection.delivery, delivery.is_injected, delivery.injected_data = delivery, True, injection.data
        return delivery

    @shielded
    def turn_away(self, event: str, payload: Payload) -> None:
        """For an event that the library refuses before it looks for a transition."""
        self._run_for_event()
        with self.delivering(event, payload):
            pass

    def note_caught(self, error: BaseException | None) -> None:
        """The library has caught what a guard or a callback raised, and goes on."""
        if step := self.current_step():
            step.caught = step.caught or error
        if delivery := self._own_delivery():
            delivery.error = delivery.error or error

    def check_payload(self, callbacks: Callable[[], Callbacks]) -> None:
        """Call it once the guards have chosen. It raises if an injected payload does not fit that transition."""
        delivery = self._own_delivery()
        if delivery is None or not delivery.is_injected or delivery.is_taken:
            return
        if misfit := shielded(lambda: callbacks().misfit(delivery.payload))():
            delivery.refusal = misfitting(delivery.event, misfit)
            raise delivery.refusal

    # Transitions.

    @shielded
    def transition(self, source: str, targets: Sequence[str], event: str | None, payload: Payload) -> Transition:
        """The step for a transition whose guards have passed. One without a target is named after its source."""
        entered = self.chart.crossed(self.active, targets)[1]
        other_names = [*entered, *filter(None, map(self.chart.spellings.get, entered))]
        guards = "; ".join(self.chart.guards(self.active, event)) if event else ""
        step = self._new_step(targets[0] if targets else source, other_names, event, payload)
        step.call.spec.args_warning = (
            f"the guards have decided, and will not see this edit: {guards}" if guards else None
        )
        step.awaits_entry = bool(targets)
        return step

    @shielded
    def first_step(self, payload: Payload) -> Transition:
        """The step for the callbacks that run as the machine enters its starting states."""
        self._has_first_step = True
        return self._new_step(self.starting_states()[0], self.chart.around(self.active), None, payload)

    def _new_step(self, name: str, other_names: Sequence[str], event: str | None, payload: Payload) -> Transition:
        injection = self._own_injection()
        with self.lock.mutex:
            self._open_run()
            if delivery := self._own_delivery():
                delivery.is_taken = True
            if injection is not None and injection.delivery is not None:
                self.leave_rest(injection.how, injection.event, injection.data)
            self.leave_rest("program", event, payload.shown or None)
            caller = placing.open_call(self.session)
            parent = caller if caller is not None and caller.run_record is self.run else self.run
            # A replay skips a tool, and so does not expect the transitions that the tool triggered.
            spec = specs.Step(name, where=self._where, other_names=other_names, is_observed=self._is_triggered_by_tool)
            step = Transition(self, spec, parent, event and safe_text(event), payload, self.look)
            if injection is not None:
                injection.steps.add(step.call)
            return step

    def current_step(self) -> Transition | None:
        """The transition of this machine that the running code is in."""
        owners = (call.owner for call in outwards(placing.open_call(self.session)))
        return next((each for each in owners if isinstance(each, Transition) and each.machine is self), None)


def _is_in_tool(call: Call | None, run: ActiveRun) -> bool:
    """Inside a call that a replay answers, and that the machine outlives."""
    while call is not None and call is not run.parent:
        if call.kind in ("model", "tool"):
            return True
        call = call.parent
    return False
