"""One model of one machine, read through weak references. Each library supplies the abstract methods."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Set
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from agent_hook.capture.edits import edit
from agent_hook.capture.shapes import members_of, stored_attributes
from agent_hook.engine.calls import Host
from agent_hook.errors import Refused
from agent_hook.kit.statecharts.chart import Chart, flatten
from agent_hook.kit.statecharts.listing import Listing
from agent_hook.kit.statecharts.lock import TriggerLock
from agent_hook.kit.statecharts.ownership import is_machinery
from agent_hook.kit.statecharts.payloads import Callbacks, Payload
from agent_hook.kit.statecharts.places import Places
from agent_hook.protocol.values import Json, Path
from agent_hook.statechart.chart import Active

M = TypeVar("M")


class Shared:
    """What the models of one machine have in common."""

    def __init__(self, machine: Callable[[], Any]) -> None:
        self.machine = machine
        self.lock = TriggerLock()
        self.chart: Chart | None = None
        self.changed_at = 0.0
        """When the program last added or removed a state or a transition."""


@dataclass(frozen=True)
class Link:
    """Ties a watched machine to the program's objects and to the hook. An adapter only passes it on."""

    shared: Shared
    model: Callable[[], Any]
    session: Host
    places: Places
    listing: Listing[Any]


class Traits(NamedTuple):
    title: str
    """The name of its run, before any number."""
    attribute: str
    """Where the model keeps its state."""
    is_async: bool


class MachineView(ABC, Generic[M]):
    """`M` is the library's class of machines."""

    hidden: frozenset[str] = frozenset()
    """The library's own attributes on a machine, which are left out of the state."""
    refusal_types: tuple[type[Exception], ...] = ()
    """What the library itself raises when the guards say no."""

    def __init__(self, link: Link) -> None:
        self.shared, self.model = link.shared, link.model
        self.machine: Callable[[], M] = link.shared.machine
        self.title, self.attribute, self.is_async = self.read_traits()
        self._value = getattr(self.holder(), self.attribute, None)

    @abstractmethod
    def read_traits(self) -> Traits: ...

    @abstractmethod
    def read_chart(self) -> Chart: ...

    @abstractmethod
    def choices(self, active: Active, event: str) -> list[Callbacks]:
        """For each transition that the event could take from there. It runs none of the program's code."""

    @abstractmethod
    def trigger(self, event: str, payload: Payload) -> Any:
        """Sends the event as the program would, through `working`. An async machine returns an awaitable."""

    @staticmethod
    def models_of(machine: M) -> Iterable[Any]:
        """The objects that the machine moves, each of which is a run. By default that is the machine itself."""
        return [machine]

    def has_backlog(self) -> bool:
        """Whether an event waits to be processed."""
        return False

    def is_finished(self) -> bool:
        return self.chart.is_finished(self.active)

    def starting_states(self) -> Active:
        return self.chart.entered(None)

    def holder(self) -> Any:
        """The object with the state attribute."""
        return self.model()

    def owners(self) -> list[Any]:
        """The objects whose attributes are the state. Where two have the same attribute, the later one's is shown."""
        return [self.model()]

    @property
    def chart(self) -> Chart:
        chart = self.shared.chart = self.shared.chart or self.read_chart()
        return chart

    @property
    def active(self) -> Active:
        return self.chart.innermost(self._value) or self.starting_states()

    @contextlib.contextmanager
    def kept_alive(self) -> Iterator[bool]:
        """Gives False if the program has already dropped the machine or the model."""
        kept = self.machine(), self.model()
        yield all(each is not None for each in kept)

    def fields(self) -> dict[str, Any]:
        """The run's state."""
        fields: dict[str, Any] = {}
        for owner in self.owners():
            fields |= _read_fields(owner, self.hidden if owner is self.machine() else frozenset())
        fields.pop(self.attribute, None)
        state = list(flatten(self._value)) if isinstance(self._value, list | Set) else self._value
        return {self.attribute: state, **fields}

    def write_fields(self, path: Path, value: Json) -> None:
        """The state is a selection of attributes, so what an edit changes in it is set on their owners."""
        before = self.fields()
        trial = edit(before, path, value, in_place=False)  # An edit that is refused must change nothing.
        if trial.get(self.attribute) != before.get(self.attribute):
            raise Refused(f"state.{self.attribute} is the machine's to change; `send` it an event")
        if removed := before.keys() - trial.keys():
            raise Refused(f"state.{min(removed)} cannot be removed from the model")
        after = edit(dict(before), path, value, in_place=True)
        for name, member in after.items():
            if name not in before or before[name] is not member:
                setattr(self._owner_of(name), name, member)

    def _owner_of(self, field: str) -> Any:
        owners = self.owners()
        return next((owner for owner in reversed(owners) if field in stored_attributes(owner)), owners[-1])


def _read_fields(owner: Any, hidden: frozenset[str]) -> dict[str, Any]:
    members = members_of(owner)
    return {
        name: member
        for name, member in (list(members.items()) if isinstance(members, dict) else ())
        if name not in hidden and not callable(member) and not is_machinery(type(member))  # type: ignore[arg-type]
    }
