"""What an idle run accepts, and the checking of an answer."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

from agent_hook.control.mailbox import Mailbox, deadline_after
from agent_hook.errors import EventRefused, Refused

if TYPE_CHECKING:
    from agent_hook.control.waiting import Waiting


@dataclass(frozen=True)
class Event:
    """The answer to `wait_for_event`. `data` is an instance of the type that was asked for."""

    type: str
    data: Any = None


def cause_of(refusal: Refused) -> str:
    """Why an event could not be read."""
    return refusal.cause if isinstance(refusal, EventRefused) else "invalid-payload"


class Question:
    def __init__(self, accepts: Mapping[str, Any], prompt: Any = None) -> None:
        self.accepts = dict(accepts)
        self.prompt = prompt
        self.waiting: Waiting | None = None
        """The idle record, when the hook is on."""
        self._mailbox: Mailbox[Event] = Mailbox()
        self._unanswered = threading.Lock()

    def _spellings(self, name: str) -> list[str]:
        return [name] if name in self.accepts else [known for known in self.accepts if known.lower() == name.lower()]

    def knows(self, name: str) -> bool:
        return bool(self._spellings(name))

    def resolve(self, name: str) -> str:
        matches = self._spellings(name)
        if len(matches) != 1:
            from agent_hook.protocol.paths import suggest

            problem = "is ambiguous" if matches else "is not accepted"
            raise EventRefused(f"{name} {problem}. Accepted: {', '.join(self.accepts)}{suggest(name, self.accepts)}")
        return matches[0]

    def read(self, name: str, data: Any) -> Event:
        name = self.resolve(name)
        expected = self.accepts[name]
        if expected is None:
            if data is not None and data != {}:
                raise Refused(f"{name} takes no payload")
            return Event(name)
        if type(data) is expected:
            return Event(name, data)
        from agent_hook.capture.schemas import convert, json_schema

        if data is None and json_schema(expected).get("type") == "object":
            data = {}
        return Event(name, convert(data, expected, (name,)))

    def answer(self, event: Event) -> None:
        """For the program's own `send`."""
        if self.waiting is not None:
            from agent_hook.capture.walk import capture_named

            self.waiting.release("program", event, event=event.type, data=capture_named(event.type, event.data))
        elif self._unanswered.acquire(blocking=False):
            self._mailbox.put(event)
        else:
            raise Refused(f"the wait for {event.type} is over")

    def wait(self, timeout: float | None) -> Event | None:
        """None on a timeout."""
        if self.waiting is not None:
            return cast("Event | None", self.waiting.wait(timeout).event())
        event = self._mailbox.get(deadline_after(timeout))
        return event if event or self._unanswered.acquire(blocking=False) else self._mailbox.get()

    async def wait_async(self, timeout: float | None) -> Event | None:
        if self.waiting is not None:
            return cast("Event | None", (await self.waiting.wait_async(timeout)).event())
        event = await self._mailbox.get_async(deadline_after(timeout))
        return event if event or self._unanswered.acquire(blocking=False) else await self._mailbox.get_async()
