"""What the user can change at a hold: `set`, `return`, `raise`, `retry`, `say` and `call`."""

import builtins
import functools
import json
import sys
from collections.abc import Coroutine, Iterator, Mapping
from typing import Any

from agent_hook.capture.edits import edit
from agent_hook.capture.failures import capture_failure
from agent_hook.capture.merge import merge
from agent_hook.capture.scalars import safe_text
from agent_hook.capture.schemas import read_entered
from agent_hook.capture.walk import capture
from agent_hook.codec.classes import loaded_subclasses
from agent_hook.control.stops import Stop
from agent_hook.control.waiting import How, Waiting
from agent_hook.engine import answers, arguments, recording, states
from agent_hook.engine.by_hand import call_tool
from agent_hook.engine.calls import Call
from agent_hook.engine.into_code import HeldCode
from agent_hook.errors import InjectedError, Refused
from agent_hook.protocol.commands import (
    Ack,
    BranchCommand,
    CallTool,
    CodeCommand,
    Py,
    Raise,
    Retry,
    Return,
    Say,
    Set,
    ShowSource,
)
from agent_hook.protocol.events import Hold, Intervention
from agent_hook.protocol.nesting import outwards
from agent_hook.protocol.paths import format_path, lookup
from agent_hook.protocol.replacing import with_own_items
from agent_hook.protocol.values import ABSENT, Json, Path, is_object, same

_OF_A_CALL = ("set args", "set result", "return", "retry")


class CallSite:
    """A hold before or after a call, or at a moment inside it such as `enter`."""

    def __init__(self, call: Call, stop: Stop, where: str | None = None) -> None:
        self.call = call
        self.stop = stop
        self._where = where or call.where
        self._commanded_by: int | None = None

    @functools.cached_property
    def _code(self) -> HeldCode:
        return HeldCode(self.call, self.stop)

    def describe(self, hold: Hold) -> Mapping[str, str]:
        call, phase = self.call, self.stop.phase
        run = call.run_record
        if run.spec.before_hold is not None:
            run.spec.before_hold(call)
        hold.where, hold.values = self._where, self._values()
        hold.warning = "; ".join(dict.fromkeys(_warnings(call, self.stop))) or None
        if phase == "error" and call.error is not None:
            hold.values["traceback"] = capture_failure(call.error).traceback
        refusals = {"send": "this run is held, not idle; `continue` lets it go on"}
        refusals |= self._code.describe(hold)
        refusals |= dict.fromkeys(("take", "live"), "this hold is not a replay's divergence")
        if call.run_record.spec.say is None:
            refusals["say"] = "this agent has no place for a user message; `set` one into its messages"
        if call.run_record.state is None:
            refusals["set state"] = "this run has no state; pass state= to agent_hook.run"
        elif call.run_record.state_is_copy:
            refusals["set state"] = (
                "it is a copy of the last prompt; before a model call, `set args` changes what is sent"
            )
        refusals |= run.spec.refuses_inside
        if call is run and phase != "at":
            refusals |= run.spec.refuses
        if self.stop.frame is not call.frame or call is run:
            return refusals | dict.fromkeys(_OF_A_CALL, "this hold is not at a call")
        if phase == "before":
            refusals["set result"] = "there is no result yet; `return JSON` skips the call with one"
            refusals["retry"] = "the call has not run yet" + "; `retry 10` samples it" * (call.kind == "model")
        elif phase == "error":
            refusals["set result"] = "the call failed; `return JSON` replaces the error with a result"
        return {**refusals, **call.refusals, **call.spec.refuses}

    def _values(self) -> dict[str, Json]:
        scope = self.stop.scope()
        shown = {"before": ("args",), "after": ("args", "result"), "error": ("args", "error")}
        at_call = self.stop.frame is self.call.frame
        values = {name: scope[name] for name in shown.get(self.stop.phase, ()) if at_call} | self._code.values()
        # Where the adapter publishes the state, the one recorded last may be that of a subgraph beside this one.
        run = self.call.run_record
        return (
            values
            if run.is_changed_in_place or scope["state"] is run.captured_state
            else values | {"state": scope["state"]}
        )

    def carry_out(self, command: BranchCommand, waiting: Waiting) -> Ack | Coroutine[Any, Any, Ack]:
        call, self._commanded_by = self.call, waiting.commanded_by
        match command:
            case Set():
                return self._set(command, waiting)
            case Return():
                result = read_entered(command.value.text, lambda value: answers.made_up(call, value))
                if call.spec.chunks is not None and call.is_streamed:
                    call.spec.chunks.split(result)  # An adapter's failure must come now, and not in the program.
                skips = call.pending
                message = f"{call.name} returns that" + (" without running" if skips else "")
                ack = Ack(message=message, warning=call.spec.skip_warning if skips else None)
                self.release(waiting, "return", result, capture(answers.shown(call, result)))
                return ack
            case Raise():
                error = named_exception(command.text)
                self.release(waiting, "raise", error, safe_text(f"{type(error).__name__}: {error}"))
                return Ack(message=f"raised {type(error).__name__}")
            case Retry():
                self.release(waiting, "retry", None, None)
                return Ack(message=f"running {call.name} again")
            case Say() if call.run_record.spec.say is not None:
                call.run_record.spec.say(command.text)
                self.record("say", "", None, capture(command.text))
                return Ack(message="the model will see that message in its next request")
            case CallTool():
                return call_tool(call.session, command)
            case _ if isinstance(command, CodeCommand):
                return self._look_into_code(command, waiting)
        raise Refused("that does not apply to this hold")

    def _look_into_code(self, command: CodeCommand, waiting: Waiting) -> Ack | Coroutine[Any, Any, Ack]:
        def show() -> None:
            states.snapshot(self.call.run_record, self.call)
            self._show_values(waiting)

        if isinstance(command, Py):
            return self._code.run_python(command, waiting, lambda: self.record("py", command.code, None, None), show)
        ack = self._code.look(command)
        if not isinstance(command, ShowSource):
            show()
        return ack

    def _show_values(self, waiting: Waiting) -> None:
        values = self._values()
        with self.call.session.gate.changing():
            waiting.hold.values = waiting.hold.values | values

    def _value_at(self, path: Path) -> Json:
        return lookup(self._code.stack.values() if path[0] == "locals" else self.stop.scope(), path)

    def release(self, waiting: Waiting, word: How, value: Any, shown: Json, subject: str | None = None) -> None:
        outcome = waiting.hold.values.get("error") or waiting.hold.values.get("result")
        with self.call.session.gate.lock:  # Another client may have released it meanwhile; then nothing is recorded.
            waiting.gate.require(waiting.hold.id)
            self.record(word, subject or self.stop.name, outcome, shown)
            waiting.release(word, value)

    def _set(self, command: Set, waiting: Waiting) -> Ack:
        path = tuple(command.path)
        if path[0] not in ("args", "result", "state", "locals"):
            raise Refused(f"set takes a path that starts with args, result, state or locals, not {path[0]}")
        call, warning = self.call, None
        states.snapshot(call.run_record, call)
        before = self._value_at(path)
        # Plain text stands for a string only where there was one: `set args.amount ninety` is a slip.
        text_fits = not (is_object(before) or isinstance(before, list | int | float))

        def write(value: Json) -> None:
            nonlocal warning
            merged = merge(json.loads(command.base.text), value, before, path) if command.base else value
            warning = self._write(path, merged)

        read_entered(command.value.text, write, text_fits=text_fits)
        old_args, recorded_args = call.captured_args, arguments.capture_args(call)
        after = self._value_at(path)
        will_run = self.stop.phase == "before"
        self.record("set", format_path(path), before, after, recorded_args if will_run else None)
        if path[0] == "args":
            is_late = None if will_run else "the call has already run: `retry` runs it with this"
            warning = "; ".join(filter(None, [is_late, call.spec.args_warning])) or None
        elif path[0] == "state" and will_run and call.kind == "model" and same(old_args, call.captured_args):
            stays = "this request was made before the edit, and stays as it is: `set args…` changes it"
            warning = f"{stays}; {warning}" if warning else stays
        self._show_values(waiting)
        return Ack(
            message=f"set {format_path(path)}",
            warning=warning,
            data={name: value for name, value in (("before", before), ("after", after)) if value is not ABSENT},
        )

    def write(self, path: Path, value: Json) -> str | None:
        """For a recorded edit, whose messages have the ids and times of another run."""
        is_prompt = self.call.kind == "model" and path[0] == "args"
        return self._write(path, with_own_items(value, self._value_at(path)) if is_prompt else value)

    def _write(self, path: Path, value: Json) -> str | None:
        """It may return a warning."""
        call, warning = self.call, None
        if path[0] == "state":
            warning = states.edit_state(call.run_record, path, value, call)
        elif path[0] == "locals":
            self._code.stack.edit(path, value)
        elif path[0] == "result":
            recording.set_result(call, answers.edited(call, path, value))
        else:
            _edit_args(call, path, value)
        states.snapshot(call.run_record, call)
        return warning

    def record(self, word: str, subject: str, before: Json, after: Json, args: Json = None) -> None:
        before, after = (None if value is ABSENT else value for value in (before, after))
        event = Intervention(call=self.call.id, word=word, subject=safe_text(subject), before=before, after=after)
        event.args, event.breakpoint = args, self._commanded_by
        self.call.session.journal.write(event)


def _edit_args(call: Call, path: Path, value: Json) -> None:
    spec, types = call.spec, answers.declared_type(call.spec.schema)
    edited = edit(call.args, path, value, types, in_place=False)
    if spec.check is not None:
        spec.check(edited)
    if spec.edits_in_place:
        call.args |= {name: edited[name] for name in call.borrowed_args if name in edited}
        edit(call.args, path, value, types, in_place=True)
    else:
        call.args = edited
    call.args_edited = True


def _warnings(call: Call, stop: Stop) -> Iterator[str]:
    yield from filter(None, [call.spec.warning, call.warning])
    # A call's own holds lie outside its time limit, but not outside those of its run and of the calls around it.
    for outer in outwards(call if call is call.run_record or stop.subject == "line" else call.parent):
        if isinstance(limit := outer.spec.timeout, str):
            yield f"{limit} keeps ticking during this hold"
        elif limit:
            yield f"the {limit:g} s timeout of the {outer.kind} {outer.name} keeps ticking during this hold"


def named_exception(text: str) -> Exception:
    """`TimeoutError: slow` is that exception, if the program has loaded such a class; other text is a message."""
    name, colon, message = text.partition(":")
    cls = _exception_class(name.strip())
    if cls is None:
        if name.strip().endswith(("Error", "Exception")) and name.strip().replace(".", "").isidentifier():
            raise Refused(f"the program has no exception class {name.strip()}")
        return InjectedError(text)
    if issubclass(cls, StopIteration):
        raise Refused("StopIteration ends a loop, and cannot be raised from here")
    try:
        return cls(message.strip()) if colon else cls()
    except TypeError as error:
        raise Refused(f"a {cls.__name__} cannot be made from a message alone: {error}") from None


def _exception_class(name: str) -> type[Exception] | None:
    module, _, bare = name.rpartition(".")
    named = getattr(sys.modules.get(module) if module else builtins, bare, None)
    found: list[type[Exception]] = [named] if isinstance(named, type) and issubclass(named, Exception) else []
    found += [] if found or module else [cls for cls in loaded_subclasses(Exception) if cls.__name__ == bare]
    if len(found) > 1:
        raise Refused(f"{name} could be {' or '.join(sorted(f'{cls.__module__}.{bare}' for cls in found))}")
    return found[0] if found else None
