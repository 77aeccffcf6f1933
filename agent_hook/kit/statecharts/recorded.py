"""A machine's run: its start and end, the states that it enters, and its rests."""

import asyncio
import weakref
from abc import abstractmethod
from collections.abc import Callable
from typing import Any

from agent_hook.capture.locations import calling_line
from agent_hook.capture.shapes import stored_attributes
from agent_hook.control import catalog
from agent_hook.control.waiting import How
from agent_hook.engine import placing, recording, specs, states
from agent_hook.engine.calls import ActiveRun
from agent_hook.engine.position import current_branch
from agent_hook.kit import unseen
from agent_hook.kit.statecharts.chart import Chart
from agent_hook.kit.statecharts.places import Place
from agent_hook.kit.statecharts.rest import Rest
from agent_hook.kit.statecharts.transition import Transition
from agent_hook.kit.statecharts.view import Link, M, MachineView
from agent_hook.protocol.commands import Ack, Send
from agent_hook.protocol.events import Enter
from agent_hook.shield import shielded
from agent_hook.statechart.chart import Active


class RecordedMachine(MachineView[M]):
    def __init__(self, link: Link) -> None:
        super().__init__(link)
        self.session, self.lock = link.session, link.shared.lock
        self.family = f"{type(self.machine()).__name__} {type(self.model()).__name__}"
        self.place = Place(self.title, None)
        """The registry replaces it with a numbered one."""
        self.loop: Callable[[], asyncio.AbstractEventLoop | None] = lambda: None
        """The event loop in which the program last used an async machine."""
        self.last_run: ActiveRun | None = None
        """The latest that has begun."""
        self._places, self._listing = link.places, link.listing
        self._where = calling_line()
        self._branch = current_branch(self.session.journal.seq)
        self._run: ActiveRun | None = None
        self._rest: Rest | None = None
        self._declared: Chart | None = None
        self._recorded: Active = ()
        self._working = 0
        self._is_retired = self._has_first_step = False
        self._note_loop()

    def _note_loop(self) -> None:
        if self.is_async and (loop := asyncio._get_running_loop()) is not None:
            self.loop = weakref.ref(loop)

    def is_finished(self) -> bool:
        return self._is_retired or super().is_finished()

    # The states that it enters.

    @shielded
    def look(self, step: Transition | None = None) -> None:
        """Reads the state attribute, for `arrive`."""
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
            active, call = self.active, step.call if step else run
            entered = next((state for state in active if state not in self._recorded), active[0])
            enter = Enter(call=call.id, state=entered, active=list(active))
            if step is not None and is_expected:
                enter.state, enter.event, step.awaits_entry = call.name, step.event, False
            states.snapshot(run, call)
            self._recorded = active
            self.session.journal.write(enter)

    # Its run.

    @property
    def run(self) -> ActiveRun:
        """It begins only once the machine moves or rests for a while: many are built and never used."""
        if self._run is None:
            if self.place.has_outlived_parent:
                self.place = self._places.new(self.title, None)
            spec = specs.Run(
                self.place.name,
                where=self._where,
                state=self.fields,
                write_state=lambda path, value, call: self.write_fields(path, value),
            )
            run = placing.new_run(self.session, spec, self.place.parent)
            run.frame.is_machine, run.frame.branch = True, self._branch
            self._run = run
        return self._run

    @shielded
    def _open_run(self) -> ActiveRun:
        with self.lock.mutex:
            run, chart = self.run, self.chart
            if run is not self.last_run:
                if self.last_run is None:
                    self._tell_of_unheld_start()
                self.last_run, self._declared, self._recorded = run, None, ()
                recording.begin(run)
                if run.parent is not None:
                    self._places.end_with(run.parent.run_record, self)
            if chart is not self._declared:
                self.leave_rest()
                self._declared = chart
                recording.declare(run, chart.graph)
                for name in chart.spellings.values():
                    catalog.note("state", name)
            self.arrive(self._value, None)
            return run

    def _tell_of_unheld_start(self) -> None:
        gate = self.session.gate
        if self._has_first_step or not gate.is_armed():
            return
        with gate.lock:
            named = [each for each in gate.control.user_breakpoints if each.kind == "state" and each.glob != "*"]
        for state in self.chart.around(self.active):
            if any(each.matches_name(state) for each in named):
                unseen.tell(f"`break state` cannot hold {self.title} as it starts in {state}, which is no transition")

    @shielded
    def end_run(self, error: BaseException | None = None) -> None:
        with self.lock.mutex, self.kept_alive() as is_alive:
            self._listing.remove(self.family, self)
            self.leave_rest()
            run, self._run = self._run, None
            if run is not None and run is self.last_run:
                run.state = run.state if is_alive else None
                recording.end(run, error)

    def retire(self) -> None:
        """The program is done with the machine. If one of its own callbacks says so, the run ends after the trigger."""
        with self.lock.mutex:
            self._is_retired = True
            if not self._working:
                self.end_run()

    # At rest.

    @shielded
    def settle(self) -> Rest | None:
        """Shows the machine as idle, unless it is at work or finished."""
        with self.lock.mutex:
            if self._working or self.is_finished():
                return None
            if self.attribute in stored_attributes(self.holder()):  # A property is not read, as it may run a query.
                self.look()
            run = self._open_run()
            if run is not None and (self._rest is None or self._rest.is_over):
                self._rest = Rest(self, run, self._send_at_rest)
            return self._rest

    def leave_rest(self, how: How = "withdrawn", event: str | None = None, data: Any = None) -> None:
        rest, self._rest = self._rest, None
        if rest is not None:
            rest.end(how, event, data)

    @abstractmethod
    def _send_at_rest(self, rest: Rest, command: Send) -> Ack: ...
