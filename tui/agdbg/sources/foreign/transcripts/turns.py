"""What happened in a conversation, whichever tool saved it. A time of 0 is unknown."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TypeAlias

from agent_hook.protocol.conversation import Part
from agent_hook.protocol.events import Failure, Usage
from agent_hook.protocol.values import Json

_MOST_UNSEEN_REPLIES = 10_000


@dataclass
class Said:
    """A message to the model: from a person, the system or a tool."""

    message: Json
    time: float = 0.0


@dataclass
class Context:
    """A message that is only part of later prompts, such as an example or a copy. Its calls were not made here."""

    message: Json
    time: float = 0.0


@dataclass
class Reply:
    """A model call. One without `items` is known to have been made, but the file lacks its reply."""

    items: list[Json]
    model: str | None = None
    usage: Usage | None = None
    time: float = 0.0
    commands: list[Part] = field(default_factory=list)
    """Tool calls that `items` do not spell as such."""
    is_kept: bool = True
    """Whether later prompts hold it."""
    is_from_model: bool = True


@dataclass
class Result:
    """A tool's result that no message spells as such. `message` is what told the model of it."""

    part: Part
    message: Json = None
    time: float = 0.0


@dataclass
class Cut:
    """From here on, prompts hold only so many of the messages so far."""

    kept: int = 0
    time: float = 0.0


@dataclass
class Note:
    name: str
    data: Json = None
    time: float = 0.0


@dataclass
class Missing:
    """Says what belongs to the run, but is in a file that is not there."""

    text: str
    time: float = 0.0


Turn: TypeAlias = "Said | Context | Reply | Result | Cut | Note | Missing | Transcript"


@dataclass
class Transcript:
    """A run. Among the turns of another, it is a sub-agent."""

    name: str | None = None
    turns: list[Turn] = field(default_factory=list)
    model: str | None = None
    request: dict[str, Json] = field(default_factory=dict)
    """What every model call was sent beside the messages."""
    thread_id: str | None = None
    total: Usage | None = None
    """What the file says that all of it used, with its sub-agents."""
    error: Failure | None = None
    is_as_sent: bool = False
    """The messages are the very list that was sent, so that a result which it lacks is a fault of the agent."""
    called_by: str | None = None
    """For a sub-agent: the id of the tool call that it ran in."""
    time: float = 0.0


def unseen_replies(count: int) -> list[Turn]:
    if count > _MOST_UNSEEN_REPLIES:
        raise ValueError(f"it counts {count:,} model calls that it does not hold")
    return [Reply([]) for _ in range(count)]


def output_of_command(value: Json, message: Json = None, *, is_error: bool = False) -> Result:
    """For agents that write one command in a reply, and get its output in the next message."""
    return Result(Part("result", value, is_error=is_error), message)


def seconds(timestamp: str | None) -> float:
    """Of ISO 8601 text."""
    if not timestamp:
        return 0.0
    moment = datetime.fromisoformat(timestamp)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
