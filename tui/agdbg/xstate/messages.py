"""The frames of `@statelyai/inspect` and of `@statelyai/sdk`, read into one set of messages. No I/O."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import msgspec
from msgspec import Struct

SDK_PROTOCOL = 2
_KNOWN_INSPECT_VERSIONS = re.compile(r"0\.[0-7]\.")
_V6_SESSION = re.compile(r"\w+:\d+:\d+")
_LONGEST_NAME = 80

Fields: TypeAlias = dict[str, Any]


class _Message(Struct, rename="camel", kw_only=True):
    pass


class Hello(_Message, kw_only=True):
    """The SDK's handshake."""

    protocol_version: int
    producer_id: str = ""
    metadata: Fields = {}


class Registered(_Message, kw_only=True):
    session_id: str
    actor_id: str = ""
    parent_session_id: str | None = None
    machine: Any = None
    snapshot: Any = None
    stopped: bool = False


class Received(_Message, kw_only=True):
    """An event has reached an actor's mailbox."""

    session_id: str
    event: Fields
    source_session_id: str | None = None
    is_manual: bool = False
    """The program described it to the inspector itself, so no snapshot need follow."""


class Changed(_Message, kw_only=True):
    """An actor has processed an event, whether or not that moved it."""

    session_id: str
    snapshot: Any = None
    event: Fields | None = None
    source_session_id: str | None = None
    transitions: list[Any] | None = None
    """None where the client does not say which were taken."""
    sent: list[Fields] = []
    is_manual: bool = False


class Answer(_Message, kw_only=True):
    """From the manual's transport: whether the actor takes the event of a `send`."""

    id: int
    can: bool = False
    error: str | None = None


class _Init(_Message, kw_only=True):
    actors: list[Registered] = []


class _InspectActor(_Message, kw_only=True):
    session_id: str
    name: str | None = None
    parent_id: str | None = None
    definition: str | None = None


class _InspectEvent(_Message, kw_only=True):
    session_id: str
    event: Fields = {}
    snapshot: Any = None
    source_id: str | None = None
    root_id: str | None = None


Message: TypeAlias = Hello | Registered | Received | Changed | Answer


def event_type(event: object) -> str:
    return str(event.get("type", "")) if isinstance(event, dict) else ""


class Reader:
    """Reads one connection's frames, and tells `complain` of whatever it cannot."""

    def __init__(self, complain: Callable[[str], None]) -> None:
        self._complain = complain
        self._manual_prefix: str | None = None

    def read(self, frame: str | bytes) -> list[Message]:
        try:
            fields = json.loads(frame)  # Unlike msgspec, it takes the lone surrogates of a string cut in JavaScript.
        except (ValueError, RecursionError):
            fields = None
        if not isinstance(fields, dict) or not isinstance(fields.get("type"), str):
            self._complain("skipped a frame that is not a JSON object with a `type`")
            return []
        try:
            return list(self._messages(fields["type"], fields))
        except (ValueError, RecursionError) as error:
            self._complain(f"skipped a {fields['type'][:_LONGEST_NAME]} message that cannot be read: {error}")
            return []

    def _messages(self, kind: str, fields: Fields) -> Iterator[Message]:
        version = fields.get("_version")
        if version is not None and not _KNOWN_INSPECT_VERSIONS.match(str(version)):
            self._note_version(f"@statelyai/inspect {version}", "0.7")
        match kind:
            case "@xstate.actor":
                # Its snapshot is read late, and may show a state that is still to come.
                actor = msgspec.convert(fields, _InspectActor)
                if _V6_SESSION.fullmatch(actor.session_id):
                    self._complain("@statelyai/inspect does not report XState 6's transitions; use @statelyai/sdk")
                yield Registered(
                    session_id=actor.session_id,
                    actor_id=actor.name or "",
                    parent_session_id=actor.parent_id,
                    machine=json.loads(actor.definition or "null"),
                )
            case "@xstate.event" | "@xstate.snapshot":
                seen = msgspec.convert(fields, _InspectEvent)
                shared: Fields = {"session_id": seen.session_id, "event": seen.event}
                shared["is_manual"] = seen.root_id == "anonymous"
                if kind == "@xstate.event":
                    yield Received(source_session_id=seen.source_id, **shared)
                else:
                    yield Changed(snapshot=seen.snapshot, **shared)
            case "@statelyai.register":
                hello = msgspec.convert(fields, Hello)
                self._manual_prefix = f"{hello.producer_id}:"
                if hello.protocol_version != SDK_PROTOCOL:
                    self._note_version(f"inspection protocol {hello.protocol_version}", str(SDK_PROTOCOL))
                yield hello
            case "@statelyai.system.init":
                yield from msgspec.convert(fields, _Init).actors
            case "@statelyai.system.actorRegistered":
                yield msgspec.convert(fields, Registered)
            case "@statelyai.system.actorEvent":
                yield msgspec.convert(fields | self._origin(fields), Received)
            case "@statelyai.system.actorSnapshot":
                yield msgspec.convert(fields | self._origin(fields), Changed)
            case "@statelyai.system.actorStopped":
                status = "done" if self._origin(fields)["isManual"] else "stopped"
                yield msgspec.convert(fields | {"snapshot": {"status": status}}, Changed)
            case "@statelyai.agdbg.answer":
                yield msgspec.convert(fields, Answer)
            case _:
                self._complain(f"skipped the unknown message {kind[:_LONGEST_NAME]}")

    def _origin(self, fields: Fields) -> Fields:
        prefix = self._manual_prefix
        return {"isManual": prefix is not None and str(fields.get("sessionId")).startswith(prefix)}

    def _note_version(self, version: str, known: str) -> None:
        self._complain(f"{version[:_LONGEST_NAME]} is unknown, and is read as {known}; something may be missing")
