"""The lines of a recording. A new event is also listed in `decoding.py`."""

from typing import Annotated, TypeAlias

import msgspec
from msgspec import Struct

from agent_hook.protocol.values import Json

FORMAT_VERSION = 2

Number: TypeAlias = Annotated[int, msgspec.Meta(ge=-(2**48), le=2**48)]
"""A reader keeps these, and sums of them, in 64 bits."""


class Record(Struct, omit_defaults=True, kw_only=True):
    """Base of everything that is written down. A reader ignores fields it does not know."""


class Tagged(Record, tag_field="type", tag=str.lower, kw_only=True):
    """A record whose `type` is its class name in lower case."""


class Usage(Record, kw_only=True):
    input_tokens: Number | None = None
    output_tokens: Number | None = None
    model: str | None = None
    cache_read_tokens: Number | None = None
    """Part of `input_tokens`, as is `cache_write_tokens`."""
    cache_write_tokens: Number | None = None
    provider: str | None = None
    """The start of the URL that served the call, or `ollama`."""
    tier: dict[str, str] | None = None
    """The `service_tier` and `speed`, if either is not the usual one."""
    details: dict[str, Json] | None = None
    """The provider's own counts, if it gave more than input and output."""
    parts: "list[Usage] | None" = None
    """The requests that these counts add up, if there were several. Each is priced by itself."""

    @property
    def tokens(self) -> int | None:
        if self.input_tokens is None and self.output_tokens is None:
            return None
        return (self.input_tokens or 0) + (self.output_tokens or 0)


class Failure(Record, kw_only=True):
    type: str
    message: str
    traceback: str = ""
    local_keys: dict[str, list[str]] = {}
    """For a `KeyError`: the keys of each dict among the failing function's variables."""


class Invoked(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """A child actor that runs while its state is active."""

    name: str
    has_on_error: bool = False


class Node(Struct, frozen=True, omit_defaults=True, kw_only=True):
    id: str
    """Unique in its graph. A nested node's id is its parent's id, a dot, and its name."""
    name: str
    parent: str | None = None
    kind: str = "state"
    """`state` is visited by steps and `enter`; `tool`, `model` and `run` by calls of that kind and name.
    `undefined` is an initial state that its machine names but does not have."""
    initial: bool = False
    final: bool = False
    parallel: bool = False
    """All its children are active at once."""
    dynamic: bool = False
    """Code chooses where it leads, so its edges may be incomplete."""
    history: bool = False
    """Not a place to be, but the way back to the child that its parent was last in."""
    deep: bool = False
    """A history state that goes back to the innermost states."""
    invokes: tuple[Invoked, ...] = ()


class Edge(Struct, frozen=True, omit_defaults=True, kw_only=True):
    source: str
    target: str
    event: str | None = None
    guard: str | None = None
    awaits: str = ""
    """`final`, `child` or `delay`, where the machine raises the event itself: its source has finished, and so on."""
    also: tuple[str, ...] = ()
    """The same transition's targets in other parallel regions."""
    is_internal: bool = False
    """It has no target, and leaves every state as it is."""
    is_inherited: bool = False
    """Declared on the machine itself, and listed under each of its states."""


class Hold(Record, kw_only=True):
    """A branch that waits: at a stop point (`kind` is `hold`) or for an event (`idle`)."""

    id: int = 0
    kind: str
    run: int
    call: int
    subject: str
    """What it waits at: `step`, `model`, `tool`, `run`, `state`, `breakpoint`, `event` or `fault`."""
    name: str
    phase: str
    """`before`, `after`, `error` or `at`."""
    reason: str = ""
    stepped_from: int | None = None
    """The hold whose `step`, `next` or `finish` led here."""
    allows: list[str] = []
    where: str | None = None
    source_line: str | None = None
    warning: str | None = None
    prompt: Json = None
    accepts: dict[str, Json] = {}
    """Event name to the JSON Schema of its payload, or to null when it takes none."""
    confirm: str | None = None
    """What the user must agree to before `send` applies."""
    is_passing: bool = False
    """An idle wait that a replay, or the program that it replays, is about to answer."""
    values: dict[str, Json] = {}
    """The current `args`, `result` and `error`. Sent to clients, not recorded."""


class Continuation(Record, kw_only=True):
    """Places a later segment of a recording."""

    number: int
    offset: int
    """The bytes of all the segments before it."""
    after_seq: int
    opening_bytes: int
    """After the header, these repeat what is still going on."""


class Header(Tagged, kw_only=True):
    format: str
    version: int
    pid: int
    name: str
    time: float
    argv: list[str] = []
    cwd: str = ""
    replay_of: str | None = None
    """The recording that this process replays, or is a fork of."""
    live_from: int | None = None
    named_tools: list[str] = []
    """Each `--tool` that the process was given, which a replay then needs too."""
    lineage: list[str] = []
    """A random name for each hooked process from the outermost down to this one."""
    timed: bool = True
    """False for an imported trace that has no times."""
    continues: Continuation | None = None
    lost_events: int = 0
    """Those that came after the last line, and could not be written."""


class Value(Tagged, kw_only=True):
    """A large value that events refer to: whole, or as operations on the value `base`."""

    id: Number
    value: Json = None
    base: int | None = None
    operations: list[list[Json]] = []


class Event(Tagged, kw_only=True):
    seq: Number = 0
    time: float = 0.0
    call: int | None = None
    """The `seq` of the `Start` this happened in."""


class Start(Event, kw_only=True):
    kind: str
    """`run`, `step`, `model`, `tool` or `function`."""
    name: str
    args: Json = None
    where: str | None = None
    retry_of: int | None = None
    thread_id: str | None = None
    test: str | None = None
    is_implicit: bool = False
    by_hand: bool = False
    is_observed: bool = False
    """A tool that runs in code the hook cannot reach, so that it cannot be skipped."""
    is_entered: bool = False
    """A tool that is an agent, whose own calls a replay answers."""
    is_embedding: bool = False
    """A model call that is no turn of a conversation."""
    is_tool: bool = False
    """A `function` that is a decorated tool, carrying out the observed call that it is in."""
    branch: Number | None = None
    """Names its thread or task, when that is not its parent's."""
    branch_of: Number | None = None
    """The thread or task that started `branch`, when that is not its parent's either."""
    state_is: str = ""
    """For a run: `shared` by all its code, `published` by a framework, or `implied` by its latest prompt."""
    place: int = 0
    """Which of its starter's threads or pool tasks it is on, from 1. A replay tells equal calls apart by it."""
    sources: list[str] | None = None
    """The nodes that led to this step, where a framework knows; otherwise they are learned from the order."""
    group: int | None = None
    """The `seq` of the `Group` that this step is in."""


class Group(Event, kw_only=True):
    """A subgraph that a step's code runs. It is no call, and only gathers the steps and snapshots that name it."""

    name: str


class GroupEnd(Event, kw_only=True):
    group: int
    error: Failure | None = None


class End(Event, kw_only=True):
    status: str = "ok"
    """`ok`, `error`, `cancelled`, `aborted`, `interrupted`, or `unfinished` when its outcome was never seen.
    A pipeline's record may end with the pipeline's own word, such as `filtered`."""
    result: Json = None
    error: Failure | None = None
    usage: Usage | None = None
    answer: Json = None
    """What a replay needs beside `result`: its Python `types`, a stream's `chunks`, how to make the `error`."""
    footprint: Json = None
    """What a replay needs beside the snapshots: the objects that it `replaced` or `shared`, and its `secrets`."""
    is_replayed: bool = False
    withheld: list[str] = []
    """For a run: the private attributes that its process has left out of recorded objects, such as `Order._amount`."""


class Chunk(Event, kw_only=True):
    text: str = ""
    value: Json = None


class Spent(Event, kw_only=True):
    """Usage reported outside a model call."""

    usage: Usage


class Snapshot(Event, kw_only=True):
    state: Json = None
    label: str | None = None
    types: Json = None
    """Of the new parts, when a model or tool call made them, or may have."""
    by: int | None = None
    """The call that made the change, when that is in a run nested in `call`."""
    beside: list[int] = []
    """The tools that were at work meanwhile, when no model or tool call takes the credit."""
    group: int | None = None
    """The subgraph that sees this state: the `seq` of its `Group`, or of the step that it is."""
    writers: dict[str, list[int]] = {}
    """For each key that several parallel steps wrote at once, those steps."""


class Graph(Event, kw_only=True):
    nodes: list[Node] = []
    edges: list[Edge] = []
    kind: str = ""
    """`machine` is what the program says it follows (`machine=`). `statechart` is run by a library, and only `enter`
    events move through it. Empty for a framework's flow of work."""
    events: list[str] | None = None
    """All its events, where they are declared apart from the transitions."""
    invokes: tuple[Invoked, ...] = ()
    """The child actors of the machine itself."""


class Tool(Event, kw_only=True):
    """A decorated tool, at its first call."""

    name: str
    description: Json = ""
    schema: Json = None
    checked: list[str] = []
    """The arguments whose captured form can be held against `schema`: not records, whose fields may be renamed."""
    result_schema: Json = None


class Enter(Event, kw_only=True):
    state: str
    event: str | None = None
    where: str | None = None
    branch: Number | None = None
    active: list[str] | None = None
    """The ids of all the innermost states that the machine is now in, where a library knows."""


class Refusal(Event, kw_only=True):
    """An event that the run did not take."""

    event: str
    cause: str
    """`unknown-event`, `invalid-payload` or `rejected-by-guard`."""
    message: str = ""
    data: Json = None
    by_hand: bool = False
    """It came from the debugger's `send`, not from the program."""


class Emit(Event, kw_only=True):
    name: str
    data: Json = None


class Log(Event, kw_only=True):
    level: str
    logger: str
    message: str
    error: Failure | None = None


class Held(Event, kw_only=True):
    hold: Hold


class Released(Event, kw_only=True):
    hold: int
    how: str
    """The console word that ended it, or `program`, `replay`, `timeout` or `withdrawn`."""
    event: str | None = None
    data: Json = None


class Intervention(Event, kw_only=True):
    word: str
    subject: str = ""
    before: Json = None
    after: Json = None
    args: Json = None
    """All the arguments, when this changed those of a call that had not run yet."""
    breakpoint: int | None = None
    """The one whose `then` did this."""


class Divergence(Event, kw_only=True):
    """A replayed program went another way than its recording."""

    kind: str
    """`call`, `input`, `state`, `graph`, `outcome`, `dry`, `left-over`, `miss`, `unusable` or `outside`."""
    message: str
    entry: int | None = None
    """The `seq` in the recording."""
    changes: list[Json] = []
    """Each has a `path`, and the value `recorded` and `now` where there is one."""
    is_taken: bool = False
    """The replay went on without asking, as on the way to a fork."""


class Found(Event, kw_only=True):
    """What the program first read at one place of a storage that outlives it. A replay starts from the same."""

    key: str
    data: Json = None


class Fault(Event, kw_only=True):
    """The hook failed at something and let the agent go on."""

    message: str
    is_gap: bool = False
    """Events are missing here, so that no replay can be trusted."""


class Tested(Event, kw_only=True):
    """A test in which runs began has ended."""

    test: str
    outcome: str
    """`passed`, `failed`, `skipped`, `xfailed` or `xpassed`."""
    message: str = ""


class Renamed(Event, kw_only=True):
    name: str


class Exit(Event, kw_only=True):
    error: str | None = None
    """The type of the exception that ended the program."""
    code: int | None = None
    """The exit code that the program asked for, where the hook could see it."""
    signal: str | None = None
    """The signal with which the program ended itself, as a server does after it has shut down."""
    changed: str | None = None
    """Beside a signal: a source file that was saved while the process ran, so that a reloader has stopped it."""


class Unknown(Event, kw_only=True):
    """An event from a newer hook."""

    name: str
    fields: dict[str, Json] = {}


Line: TypeAlias = Header | Value | Event
