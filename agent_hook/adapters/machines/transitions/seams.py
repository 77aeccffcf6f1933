"""Where the hook enters the library. A model's triggers are bound early, so these lie behind them."""

import contextlib
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

from transitions.core import listify

from agent_hook.adapters.abilities import patch
from agent_hook.adapters.machines.delivery import Delivery
from agent_hook.adapters.machines.payloads import Payload
from agent_hook.adapters.machines.registry import current_registry, find, watch
from agent_hook.adapters.machines.run import Transition
from agent_hook.adapters.machines.transitions.model import WatchedModel
from agent_hook.shield import shielded

_attempt: ContextVar["Attempt | None"] = ContextVar("agdbg_attempt", default=None)


class Attempt(contextlib.ExitStack):
    """One transition being tried. Its step begins in the middle, if its guards pass."""

    def __init__(self, watched: WatchedModel, transition: Any, event_data: Any) -> None:
        super().__init__()
        self.running: Transition | None = None
        self.event_data = event_data
        self._watched, self._transition = watched, transition
        self._scope = list(vars(event_data.machine).get("prefix_path", ()))
        self.callback(self._leave, _attempt.get())
        _attempt.set(self)

    def _leave(self, outer: "Attempt | None") -> None:
        _attempt.set(outer)
        self.running = self.event_data = self._transition = None  # A task that a callback started keeps this object.

    def begin_step(self) -> Transition | None:
        watched, event_data = self._watched, self.event_data
        watched.check_payload(lambda: watched.callbacks(watched.active, self._transition, self._scope))
        ends = shielded(watched.ends)(self._transition, self._scope)
        payload = Payload(event_data.args, event_data.kwargs)
        step = watched.transition(*ends, event_data.event.name, payload) if ends else None
        return self.enter_context(step) if step else None

    def go_ahead(self, step: Transition) -> None:
        self.running = step
        if step.args_edited:
            edited = step.edited_payload()
            self.event_data.args, self.event_data.kwargs = edited.args, edited.kwargs


def attempt_at(event_data: Any) -> Attempt | None:
    attempt = _attempt.get()
    return attempt if attempt is not None and attempt.event_data is event_data else None


def watched_in(event_data: Any) -> WatchedModel | None:
    return watch(WatchedModel, event_data.machine, event_data.model)


@shielded
def watched_by(trigger: Any) -> WatchedModel | None:
    """The library hands a trigger around as a partial over its event data."""
    return watched_in(trigger.args[0])


@contextlib.contextmanager
def delivering(watched: WatchedModel, event_data: Any, name: str | None = None) -> Iterator[None]:
    with Delivery(watched, name or event_data.event.name, Payload(event_data.args, event_data.kwargs)) as delivery:
        yield
        delivery.error = event_data.error  # `on_exception` callbacks took it.
        delivery.is_taken |= bool(event_data.result)


def follow_models(machine_class: type) -> None:
    @patch(machine_class, "add_model")
    def _(original: Any) -> Callable[..., Any]:
        def add_model(machine: Any, model: Any, *args: Any, **kwargs: Any) -> Any:
            result = original(machine, model, *args, **kwargs)
            for each in listify(model):
                watch(WatchedModel, machine, machine if each is machine.self_literal else each)
            return result

        return add_model

    follow_removal(machine_class)
    follow_state(machine_class)


def follow_removal(machine_class: type) -> None:
    @patch(machine_class, "remove_model")
    def _(original: Any) -> Callable[..., Any]:
        def remove_model(machine: Any, model: Any, *rest: Any, **options: Any) -> Any:
            for each in listify(model):
                if watched := find(WatchedModel, machine, each):
                    watched.retire()
            return original(machine, model, *rest, **options)

        return remove_model


def follow_state(machine_class: type) -> None:
    @patch(machine_class, "set_state")
    def _(original: Any) -> Callable[..., Any]:
        def set_state(machine: Any, state: Any, model: Any = None, *rest: Any, **options: Any) -> Any:
            result = original(machine, state, model, *rest, **options)
            for each in machine.models if model is None else listify(model):
                if watched := find(WatchedModel, machine, each):
                    watched.look(watched.current_step())
            return result

        return set_state


def follow_changes(machine_class: type, *methods: str) -> None:
    def noting_change(original: Any) -> Callable[..., Any]:
        def change(machine: Any, /, *args: Any, **kwargs: Any) -> Any:
            registry = current_registry()
            known = registry.known(machine) if registry else None
            if known is None:
                return original(machine, *args, **kwargs)
            known.changed = time.monotonic()
            try:
                return original(machine, *args, **kwargs)
            finally:
                with known.lock.mutex:
                    known.chart = None

        return change

    for method in methods:
        patch(machine_class, method)(noting_change)


def follow_events(owner: type, method: str) -> None:
    @patch(owner, method)
    def _(original: Any) -> Callable[..., Any]:
        def process_event(self: Any, event_data: Any, *name: str, **options: Any) -> Any:
            watched = watched_in(event_data)
            if watched is None:
                return original(self, event_data, *name, **options)
            with watched.working(), delivering(watched, event_data, *name[:1]):
                return original(self, event_data, *name, **options)

        return process_event


def follow_triggers(machine_class: type, event_class: type, transition_class: type) -> None:
    follow_events(event_class, "_trigger")

    @patch(machine_class, "_process")
    def _(original: Any) -> Callable[..., Any]:
        def process(machine: Any, trigger: Any, *rest: Any, **options: Any) -> Any:
            watched = watched_by(trigger)
            with watched.working() if watched else contextlib.nullcontext():
                return original(machine, trigger, *rest, **options)

        return process

    @patch(machine_class, "_get_trigger")
    def _(original: Any) -> Callable[..., Any]:
        def get_trigger(machine: Any, model: Any, trigger_name: Any, *args: Any, **kwargs: Any) -> Any:
            is_unknown = isinstance(trigger_name, str) and trigger_name not in machine.events
            watched = watch(WatchedModel, machine, model) if is_unknown else None
            if watched is not None:
                watched.turn_away(trigger_name, Payload(args, kwargs))
            return original(machine, model, trigger_name, *args, **kwargs)

        return get_trigger

    @patch(transition_class, "execute")
    def _(original: Any) -> Callable[..., Any]:
        def execute(transition: Any, event_data: Any, *rest: Any, **options: Any) -> Any:
            watched = watched_in(event_data)
            if watched is None:
                return original(transition, event_data, *rest, **options)
            with watched.working(), Attempt(watched, transition, event_data) as attempt:
                try:
                    result = original(transition, event_data, *rest, **options)
                except Exception as error:
                    if attempt.running:
                        attempt.running.hold(attempt.running.fail(error))
                    raise
                if attempt.running:
                    attempt.running.hold(attempt.running.succeed(None))
                return result

        return execute

    @patch(transition_class, "_eval_conditions")
    def _(original: Any) -> Callable[..., Any]:
        def eval_conditions(transition: Any, event_data: Any, *rest: Any, **options: Any) -> Any:
            has_passed, attempt = original(transition, event_data, *rest, **options), attempt_at(event_data)
            if has_passed and attempt and (step := attempt.begin_step()):
                step.hold("before")
                attempt.go_ahead(step)
            return has_passed

        return eval_conditions
