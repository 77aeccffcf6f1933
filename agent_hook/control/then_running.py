"""Runs a breakpoint's commands at a hold that no client sees, by the same way that a client's commands take.

Refusals, recording and replay of those commands then exist once.
"""

import json
from collections.abc import Callable, Sequence
from typing import Protocol

from agent_hook.capture.scalars import safe_text
from agent_hook.control.machine import OpenHold
from agent_hook.control.stops import Frame
from agent_hook.control.then import Then
from agent_hook.control.waiting import How, Job, failed_ack
from agent_hook.errors import Refused
from agent_hook.protocol.commands import Ack, BranchCommand, Entered, Raise, Retry, Return, Say, Send, Set
from agent_hook.protocol.paths import format_path, lookup
from agent_hook.protocol.replacing import replaced
from agent_hook.protocol.values import ABSENT, untyped

MOST_RETRIES = 5
_LONGEST_QUOTE = 60
_missed: set[Then] = set()


class Keeper(Protocol):
    """The gate, as a breakpoint's commands use it."""

    def hand_to_branch(self, hold_id: int, word: str, job: Job) -> None: ...

    def resume(self, hold_id: int, how: How) -> list[int]: ...

    def abort(self, frame: Frame, reason: str) -> None: ...

    def note(self, call: int, message: str) -> None: ...

    def is_open(self, hold_id: int) -> bool: ...

    def reveal(self, hold_id: int, refusal: str | None = None) -> None: ...


def run_commands(gate: Keeper, held: OpenHold, commands: Sequence[Then]) -> None:
    """It returns at once: each command is started by the answer to the one before."""
    hold = held.hold
    if not commands:
        gate.reveal(hold.id)
        return
    command = commands[0]

    def answered(ack: Ack) -> None:
        if not ack.ok:
            quoted = line if len(line := safe_text(str(command))) <= _LONGEST_QUOTE else f"{line[:_LONGEST_QUOTE]}…"
            gate.reveal(hold.id, f"breakpoint {command.breakpoint}: `{quoted}` was refused: {ack.message}")
        elif gate.is_open(hold.id):
            run_commands(gate, held, commands[1:])

    try:
        _start(gate, held, command, answered)
    except Exception as error:
        answered(failed_ack(error))


def _start(gate: Keeper, held: OpenHold, command: Then, answered: Callable[[Ack], None]) -> None:
    if command.word == "continue":
        gate.resume(held.hold.id, "continue")
    elif command.word == "abort":
        gate.abort(held.stop.run_frame, f"breakpoint {command.breakpoint}")
    elif (request := _request_for(gate, command, held)) is None:
        answered(Ack())
    else:
        word = f"set {command.path[0]}" if command.path else command.word
        gate.hand_to_branch(held.hold.id, word, Job(request, answered, command.breakpoint))


def _request_for(gate: Keeper, command: Then, held: OpenHold) -> BranchCommand | None:
    """None where there is nothing to do."""
    hold, text = held.hold.id, command.text
    match command.word:
        case "set":
            return Set(hold, list(command.path), Entered(text))
        case "replace":
            now = untyped(lookup(dict(held.stop.scope()), command.path))
            new = replaced(now, *command.old_and_new())
            if new is ABSENT and command not in _missed:
                _missed.add(command)
                lacks = f"{format_path(command.path)} does not have what it replaces, and stays as it is (said once)"
                gate.note(held.hold.call, f"breakpoint {command.breakpoint}: {lacks}")
            if new is now or new is ABSENT:
                return None
            return Set(hold, list(command.path), Entered(json.dumps(new)), base=Entered(json.dumps(now)))
        case "say":
            return Say(hold, text)
        case "return":
            return Return(hold, Entered(text))
        case "raise":
            return Raise(hold, text)
        case "send":
            event, *data = text.split(maxsplit=1)
            return Send(hold, event, Entered(data[0]) if data else None)
    held.stop.frame.retries += 1
    if held.stop.frame.retries > MOST_RETRIES:
        raise Refused(f"a breakpoint retries one call at most {MOST_RETRIES} times")
    return Retry(hold)
