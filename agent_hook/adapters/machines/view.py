"""One model of one machine, read through weak references. Each library supplies the rest."""

import contextlib
import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Set
from typing import TYPE_CHECKING, Any

from agent_hook.adapters.machines.chart import Chart, flatten
from agent_hook.adapters.machines.lock import TriggerLock
from agent_hook.adapters.machines.payloads import Callbacks, Payload
from agent_hook.capture.shapes import members_of, stored_attributes
from agent_hook.statechart.chart import Active

if TYPE_CHECKING:
    from agent_hook.adapters.machines.watched import Watched

_LIBRARIES = ("transitions", "statemachine")


class Known:
    """What the models of one machine share."""

    def __init__(self, machine: Callable[[], Any]) -> None:
        self.machine = machine
        self.lock = TriggerLock()
        self.chart: Chart | None = None
        self.changed = 0.0
        self.models: dict[int, Watched] = {}


class View(ABC):
    attribute: str
    """Where the model keeps its state."""
    is_async: bool
    title: str
    hidden: frozenset[str]
    """The library's own attributes on a machine."""
    refusal_types: tuple[type[Exception], ...] = ()
    """What the library itself raises when the guards say no."""

    def __init__(self, known: Known, model: Callable[[], Any]) -> None:
        self.known, self.machine, self.model = known, known.machine, model
        self._value = getattr(self.holder(), self.attribute, None)

    @abstractmethod
    def read_chart(self) -> Chart: ...

    @abstractmethod
    def choices(self, active: Active, event: str) -> list[Callbacks]:
        """For each transition that the event could take from there. It runs none of the program's code."""

    @abstractmethod
    def trigger(self, event: str, payload: Payload) -> Any:
        """As the program would, through `working`. An async machine returns an awaitable."""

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
        """The objects whose attributes are the state. A later one's win."""
        return [self.model()]

    @property
    def chart(self) -> Chart:
        chart = self.known.chart = self.known.chart or self.read_chart()
        return chart

    @property
    def active(self) -> Active:
        return self.chart.innermost(self._value) or self.starting_states()

    def fields(self) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        for owner in self.owners():
            fields |= _read_fields(owner, self.hidden if owner is self.machine() else frozenset())
        fields.pop(self.attribute, None)
        state = list(flatten(self._value)) if isinstance(self._value, list | Set) else self._value
        return {self.attribute: state, **fields}

    def owner_of(self, field: str) -> Any:
        return next(
            (owner for owner in reversed(self.owners()) if field in stored_attributes(owner)), self.owners()[-1]
        )

    @contextlib.contextmanager
    def kept_alive(self) -> Iterator[bool]:
        kept = self.machine(), self.model()
        yield all(each is not None for each in kept)


def _read_fields(owner: Any, hidden: frozenset[str]) -> dict[str, Any]:
    members = members_of(owner)
    return {
        name: member
        for name, member in (list(members.items()) if isinstance(members, dict) else ())
        if name not in hidden and not callable(member) and not _is_machinery(type(member))  # type: ignore[arg-type]
    }


@functools.lru_cache(maxsize=2048)
def _is_machinery(cls: type) -> bool:
    return any(base.__module__.partition(".")[0] in _LIBRARIES for base in cls.__mro__)
