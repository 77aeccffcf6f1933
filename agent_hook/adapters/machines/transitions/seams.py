"""Where the hook enters the library. A model's triggers are bound early, so these patches lie behind them."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any

from transitions.core import Event, EventData, Machine, Transition, listify

from agent_hook import kit
from agent_hook.adapters.machines.transitions.adapter import adapter
from agent_hook.adapters.machines.transitions.attempts import Attempt
from agent_hook.adapters.machines.transitions.model import WatchedModel, payload_of
from agent_hook.kit.statecharts import Library, Payload, within

Blocks = Iterator[AbstractContextManager[Any]]

_WITHOUT = "follow its machines"
_INTERNALS = {Machine: ("_process", "_get_trigger"), Event: ("_trigger",), Transition: ("_eval_conditions",)}
if not all(adapter.require(owner, *names, without=_WITHOUT) for owner, names in _INTERNALS.items()):
    adapter.decline()  # With only some of the patches, the record would be wrong.

library = Library("transitions", WatchedModel)
patch = functools.partial(adapter.patch, without=_WITHOUT)


# Models and charts.


@patch(Machine, "add_model")
def follow_addition(original: Callable[..., object]) -> Callable[..., object]:
    def add_model(machine: Machine, model: Any, *args: Any, **kwargs: Any) -> object:
        result = original(machine, model, *args, **kwargs)
        for each in listify(model):
            library.watch(machine, machine if each is machine.self_literal else each)
        return result

    return add_model


@patch(Machine, "remove_model")
def follow_removal(original: Callable[..., object]) -> Callable[..., object]:
    def remove_model(machine: Machine, model: Any, *args: Any, **kwargs: Any) -> object:
        for each in listify(model):
            if watched := library.find(machine, each):
                watched.retire()
        return original(machine, model, *args, **kwargs)

    return remove_model


@patch(Machine, "set_state")
def follow_state(original: Callable[..., object]) -> Callable[..., object]:
    def set_state(machine: Machine, state: object, model: Any = None, *args: Any, **kwargs: Any) -> object:
        result = original(machine, state, model, *args, **kwargs)
        for each in machine.models if model is None else listify(model):
            if watched := library.find(machine, each):
                watched.look(watched.current_step())
        return result

    return set_state


@patch(Machine, "add_states", "add_transition", "remove_transition")
@within
def follow_change(machine: Machine, /, *_: object, **__: object) -> Blocks:
    yield library.changing(machine)


# Triggers, from the outside in.


@patch(Machine, "_get_trigger")
def follow_unknown_event(original: Callable[..., object]) -> Callable[..., object]:
    def get_trigger(machine: Machine, model: Any, trigger_name: object, *args: Any, **kwargs: Any) -> object:
        is_unknown = trigger_name not in machine.events if isinstance(trigger_name, str) else False
        if is_unknown and (watched := library.watch(machine, model)):
            watched.turn_away(str(trigger_name), Payload(args, kwargs))
        return original(machine, model, trigger_name, *args, **kwargs)

    return get_trigger


@patch(Machine, "_process")
@within
def follow_trigger(machine: Machine, trigger: functools.partial[object], *_: object, **__: object) -> Blocks:
    if watched := triggered_by(trigger):
        yield watched.working()


@kit.shielded
def triggered_by(trigger: functools.partial[object]) -> WatchedModel | None:
    """The library hands a trigger around as a partial over its event data."""
    event_data: EventData = trigger.args[0]
    return library.watch(event_data.machine, event_data.model)


@patch(Event, "_trigger")
@within
def follow_event(owner: Event | Machine, event_data: EventData, name: str = "", *_: object, **__: object) -> Blocks:
    """A hierarchical machine passes the event's name, since it has not chosen an event object yet."""
    if watched := library.watch(event_data.machine, event_data.model):
        yield watched.working()
        yield _delivering(watched, event_data, name or event_data.event.name)


@contextlib.contextmanager
def _delivering(watched: WatchedModel, event_data: EventData, name: str) -> Iterator[None]:
    with watched.delivering(name, payload_of(event_data)) as delivery:
        yield
        delivery.error = event_data.error  # The machine's `on_exception` callbacks have handled it.
        delivery.is_taken |= bool(event_data.result)


@patch(Transition, "execute")
@within
def follow_attempt(transition: Transition, event_data: EventData, *_: object, **__: object) -> Blocks:
    if watched := library.watch(event_data.machine, event_data.model):
        yield watched.working()
        yield Attempt(watched, transition, event_data)


@patch(Transition, "_eval_conditions")
def follow_guards(original: Callable[..., bool]) -> Callable[..., bool]:
    def eval_conditions(transition: Transition, event_data: EventData, *args: Any, **kwargs: Any) -> bool:
        if have_passed := original(transition, event_data, *args, **kwargs):
            kit.follow(Attempt.start_step(event_data))
        return have_passed

    return eval_conditions


library.watch_existing(Machine)
