"""The hold at a fault of the hook, and the last resort when even that cannot be opened."""

import contextlib
import os
import sys
from collections.abc import Mapping
from typing import NoReturn

from agent_hook import shield
from agent_hook.control.gate import FAULT_REASON, UNSEEN_REASON
from agent_hook.control.machine import WORDS, Decision
from agent_hook.control.stops import Mode, Stop
from agent_hook.control.waiting import Waiting
from agent_hook.engine import hosting
from agent_hook.engine.calls import Call
from agent_hook.errors import Refused
from agent_hook.protocol.commands import Ack, BranchCommand
from agent_hook.protocol.events import Hold

_WAYS_ON = ("continue", "step", "next", "finish", "abort")
_REFUSAL = "no call is held here; `continue` lets the program go on unheld, and `abort` ends the run"


def hold_at_fault(call: Call, stop: Stop, fault: str, mode: Mode) -> Waiting:
    """A hold that needs nothing of the program's values, since reading those may be what failed."""
    gate, reason = call.session.gate, f"{UNSEEN_REASON if stop.subject == 'unseen' else FAULT_REASON}: {fault}"
    shield.record(fault)
    try:
        with gate.lock:
            if gate.control.only_aborts:  # Nobody attends such a job. The hold below then ends at once.
                shield.say(f"{reason}. The run is aborted.")
                gate.abort(stop.run_frame, reason)
            return gate.open(stop, _FaultSite(call.where), Decision(reason), mode=mode)
    except Exception as second:
        give_up(fault, second)


def give_up(fault: str, second: Exception) -> NoReturn:
    stop_program(f"the hook failed ({fault}), and cannot hold the program ({shield.describe('the hold', second)}).")


def stop_program(reason: str) -> NoReturn:
    """At once, since the program could catch an exception and make the call after all."""
    shield.record(reason)
    shield.say(f"{reason} The program was stopped.")
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()
    if hosting.started is not None:
        hosting.started.was_stopped = True
        with shield.only_reporting():
            hosting.started.close()
    os._exit(2)


class _FaultSite:
    def __init__(self, where: str | None) -> None:
        self._where = where

    def describe(self, hold: Hold) -> Mapping[str, str]:
        hold.where = self._where
        return {word: _REFUSAL for word in WORDS if word not in _WAYS_ON}

    def carry_out(self, command: BranchCommand, waiting: Waiting) -> Ack:
        raise Refused(_REFUSAL)
