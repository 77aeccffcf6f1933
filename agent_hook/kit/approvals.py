"""Tool approvals, and runs that wait for the program to resume them."""

from collections.abc import Callable
from typing import Any

from agent_hook.engine import approvals, hosting
from agent_hook.engine.approvals import Interrupt, approval_events
from agent_hook.engine.questions import Event
from agent_hook.kit.handles import Handle, RunHandle
from agent_hook.protocol.values import Json
from agent_hook.shield import fails_open


class Approval(Interrupt):
    """A tool call that waits for `approve`, perhaps with other arguments, or for `reject`."""

    def __init__(
        self,
        tool: str,
        args: Any,
        *,
        schema: Json = None,
        approve: Callable[[dict[str, Any] | None], Any] | None = None,
        reject: Callable[[str | None], Any] = lambda reason: False,
        **options: Any,
    ) -> None:
        """Under `wrap`, `approve` gets any new arguments and `reject` any reason. The function returns what they do."""
        super().__init__(approval_events(schema), {"tool": tool, "args": args}, name=tool, **options)
        self._approve, self._reject = approve, reject

    def outcome_of(self, event: Event) -> Any:
        if event.type != "approve":
            return self._reject(event.data.get("reason"))
        return self._approve(event.data.get("args")) if self._approve else True

    def under_wrap(self) -> "Approval":
        """Without `approve`, nothing would carry other arguments to the tool, so they are not accepted."""
        if self._approve is None:
            self.accepts = {**self.accepts, "approve": {"type": "object", "additionalProperties": False}}
        return self


class Parked:
    """A run whose interrupts went to the program. It is shown as idle until it is closed."""

    def __init__(self, parking: approvals.Parking) -> None:
        self._parking = parking

    @property
    def key(self) -> Any:
        return self._parking.key

    @property
    def run(self) -> RunHandle:
        return RunHandle(self._parking.run)

    @property
    def interrupts(self) -> list[Interrupt]:
        return self._parking.interrupts

    @property
    def is_open(self) -> bool:
        return self._parking.is_open

    @fails_open
    def add(self, interrupt: Interrupt, at: Handle | None = None, resume: Callable[[Event], str] | None = None) -> None:
        """`resume` makes `send` possible. It runs on a thread of the hook, and returns what to tell the user."""
        self._parking.add(at._call if at else self._parking.run, interrupt, resume)

    def settle(self, interrupt: Interrupt, event: Event, *, is_replayed: bool = False) -> None:
        """Records the answer that the program itself gave, or that a replay gives again."""
        self._parking.settle(interrupt, event, is_replayed=is_replayed)

    def close(self) -> bool:
        """Ends the waits that are left. It is true once, for the caller who then goes on with the run or ends it."""
        return self._parking.close()


def park(
    run: RunHandle, key: object, interrupted: Exception, give_up: Callable[[BaseException], object] | None = None
) -> Parked:
    """If nobody resumes it, the run ends with `interrupted`, or `give_up` is told the error and must not block."""
    return Parked(approvals.Parking(run._call, key, interrupted, give_up))


def parked(key_type: type) -> list[Parked]:
    """Those whose key is of this type, the newest first."""
    everything = approvals.parkings(hosting.started) if hosting.started else []
    return [Parked(each) for each in everything if isinstance(each.key, key_type)]
