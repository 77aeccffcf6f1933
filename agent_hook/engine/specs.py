"""How a decorator or an adapter describes a piece of work. Nothing here holds, records or replays."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar, Protocol

from agent_hook.control.stops import Kind
from agent_hook.protocol.events import Failure, Graph, Usage
from agent_hook.protocol.values import Json, Path

Kept = dict[str, Json]
"""What a recording keeps beside a call's result, so that a replay can stand in for the call."""


class CallView(Protocol):
    """What a spec's callback may know of a call."""

    @property
    def kind(self) -> Kind: ...
    @property
    def name(self) -> str: ...
    @property
    def pending(self) -> bool: ...
    @property
    def owner(self) -> object: ...
    @property
    def parent(self) -> "CallView | None": ...


@dataclass(slots=True)
class Answer:
    """What a replay or a test's script gives in place of a call."""

    result: Any = None
    error: Exception | None = None
    chunks: list[Any] | None = None
    """For a stream: what it yields before its result or its error."""
    sent: list[Json] | None = None
    """For a generator that was sent values: those that the recorded program sent."""
    usage: Usage | None = None
    unfinished: Json = None
    """For a call that failed: what was recorded of its result."""
    was_left_early: bool = False
    """The recorded program cancelled this call, or stopped reading it, so its rest is unknown."""


@dataclass(slots=True, kw_only=True)
class Codec:
    """Turns a framework's result into the value that the user sees and edits, and back.

    Any of these may raise `Refused`, whose message the user then gets.
    """

    dump: Callable[[Any], Any] | None = None
    """The framework's object to what is shown. Without it, the object is shown as it is."""
    load: Callable[[Any], Any] | None = None
    """What is shown, after an edit or from a recording, to the framework's object."""
    from_text: Callable[[str], Any] | None = None
    """The framework's object for `return "TEXT"`."""
    reply_keys: tuple[str, ...] = ()
    """Text that spells a JSON object with one of these keys is a mistyped reply, and is never given to `from_text`."""
    from_json: Callable[[Json], Any] | None = None
    """The framework's object for `return JSON`, where that may leave out what `load` needs."""
    from_script: Callable[[Any], Any] | None = None
    """The framework's object for whatever a test's script gives, where that may be objects of other types."""
    edit: Callable[[Any, Path, Json], Any] | None = None
    """What is shown, with `set result…` applied to a copy, where the declared type does not say enough."""
    keep: Callable[[Any, Json], Kept] | None = None
    """From the framework's object and its recorded form, what `restore` will need beside that form."""
    restore: Callable[[Json, Kept], Any] | None = None
    """The framework's object from its recorded form and what was kept, in place of `load`."""


@dataclass(slots=True)
class Errors:
    """For errors that cannot be made again from their class and attributes."""

    keep: Callable[[Exception], Json]
    restore: Callable[[Failure, Json], Exception]


@dataclass(slots=True)
class Effects:
    """What a call does beside giving its result, such as writing to a context, which a replay must do again."""

    save: Callable[[BaseException | None], Kept]
    """Called as the call ends, with its error. Under `lost` it may name what `restore` cannot do, for the verdict."""
    restore: Callable[[Kept], object]
    """Called when a replay is about to answer the call."""


@dataclass(slots=True, kw_only=True)
class Chunks:
    """What the pieces of a streamed reply are."""

    text: Callable[[Any], str | None]
    """What a chunk adds to the text that is shown while the stream runs."""
    join: Callable[[list[Any]], Any]
    """The result that the chunks so far add up to, or None if they make none yet."""
    split: Callable[[Any], Sequence[Any]]
    """The chunks for a result that the user or a test made up."""
    codec: Codec | None = None
    """For chunks that cannot be recorded as they are. Only its `dump` and `load` are used."""
    holds_back: Callable[[Any], bool] | None = None
    """Whether this chunk and all after it wait until the stop point after the call is over."""
    amend: Callable[[Any, list[Any]], Sequence[Any]] | None = None
    """From an edited result and the chunks that were held back, the rest of a stream whose start is delivered."""


@dataclass(slots=True)
class Asking:
    """One sending of a model's request, apart from the run: the framework and its callbacks learn nothing of it."""

    send: Callable[[], Any]
    """Returns the whole reply as `return` would give it, or an `Answer` with its usage, or an awaitable of either.

    Several are sent at once: on other threads, or as tasks where the call is awaited.
    """
    changes: Callable[[], Sequence[str]] = tuple
    """Afterwards, the names of what it changed in copies, where the real call would change the program's own."""


Sampler = Callable[[dict[str, Any], str | None], Asking]
"""From a request's `args`, and the name of another model to ask, if any. It may raise `Refused`."""


@dataclass(slots=True)
class ToolInfo:
    """A tool that the user can list, and call by hand."""

    name: str
    find: Callable[[], Any]
    """The framework's object for it, or None once that is gone. A weak reference keeps a listed tool collectable."""
    describe: Callable[[Any], tuple[str, Json]]
    """From that object, its description and the JSON Schema of its arguments."""
    call: Callable[[Any, dict[str, Any]], Any]
    """Runs that object with these arguments. It may return an awaitable."""
    validate: Callable[[Any, dict[str, Json]], dict[str, Any]] | None = None
    """The typed arguments for those that the user gave, where the schema is not enough. It may raise `Refused`."""


@dataclass(slots=True, eq=False)
class Spec:
    kind: ClassVar[Kind] = "function"

    name: str
    args: dict[str, Any] = field(default_factory=dict)
    _: KW_ONLY
    owner: object = None
    """The adapter's own object for this call, by which it finds the call again from code that runs inside."""
    function: Callable[..., Any] | None = None
    """The program's function behind the call. Holds show its line, and a decorator on it adds no second call."""
    where: str | None = None
    """`file:line` to show when no line of the program is on the stack."""
    other_names: Sequence[str] = ()
    """What else a breakpoint may call it."""

    # Edits.
    schema: Any = Any
    """The types of `args`: a JSON Schema, a `Fields`, or a function that returns one."""
    returns: Any = Any
    """The type or JSON Schema of the result as it is shown, or a function that returns one."""
    check: Callable[[dict[str, Any]], object] | None = None
    """Sees a copy of `args` with an edit before that applies, and may raise `Refused`."""
    apply: Callable[[dict[str, Any]], Mapping[str, Any]] | None = None
    """For `wrap`: edited `args` to the wrapped function's arguments, by name. Without it they have the same names."""
    edits_in_place: bool = False
    """Whether an edit changes the program's own objects, rather than copies that only this call gets."""
    refuses: Mapping[str, str] = field(default_factory=dict)
    """Console words that cannot take effect here, each with the reason."""
    warning: str | None = None
    skip_warning: str | None = None
    """Comes with the reply to a `return` that skips the call."""
    args_warning: str | None = None
    """Comes with the reply to `set args`."""
    timeout: float | str | None = None
    """A time limit that goes on running during holds inside this call: its seconds, or words that name it."""

    # The outcome.
    result: Codec | None = None
    chunks: Chunks | None = None
    usage: Callable[[Any], Usage | None] | None = None
    """Reads a result's tokens, where they are not in a provider's usual place."""
    control_flow: tuple[type[BaseException], ...] = ()
    """Exceptions with which the framework pauses or routes. Calls inside inherit them."""
    ends_later: bool = False
    """The call stays open after its last stop point, until the adapter ends it."""

    # Replay.
    errors: Errors | None = None
    effects: Effects | None = None
    play: Callable[[Answer], Any] | None = None
    """Runs in place of the call when it is answered, for a framework whose callbacks must see the answer pass."""
    compares_result: bool = False
    """Whether a replay compares the result, where it ends a run."""

    is_own_call: bool = False
    """True where a decorated function directly inside is never the same piece of work."""


@dataclass(slots=True, eq=False)
class Model(Spec):
    kind: ClassVar[Kind] = "model"

    args_are_copies: bool = field(default=False, kw_only=True)
    """Its messages are not the program's own list, so they cannot stand for an editable state."""
    is_embedding: bool = field(default=False, kw_only=True)
    """Its input is no prompt and its result no reply, so the findings pass over it."""
    sampler: Sampler | None = field(default=None, kw_only=True)
    """Makes `retry N` possible."""


@dataclass(slots=True, eq=False)
class Tool(Spec):
    kind: ClassVar[Kind] = "tool"

    _: KW_ONLY
    is_agent: bool = False
    """Its work is all calls that the hook sees, so a replay enters it and answers those."""
    is_observed: bool = False
    """The hook sees it but cannot skip it, so it really runs in a replay too."""
    is_rejected: bool = False
    """The framework has turned it down, so nothing runs, and a replay lets the framework turn it down again."""


@dataclass(slots=True, eq=False)
class Step(Spec):
    kind: ClassVar[Kind] = "step"

    _: KW_ONLY
    sources: list[str] | None = None
    """The nodes that led here, where the framework says so."""
    group: int | None = None
    """From `Handle.begin_group`."""
    is_alone: bool = False
    """Its caller does nothing else meanwhile, so it is recorded in that one's line even on a task of its own."""
    is_counted: bool = True
    """Whether it counts among a condition's `steps`."""
    is_observed: bool = False
    """It happens inside a call that a replay skips, so a replay does not expect it."""


@dataclass(slots=True, eq=False)
class Run(Spec):
    kind: ClassVar[Kind] = "run"

    _: KW_ONLY
    thread_id: str | None = None
    is_from_storage: bool = False
    """It goes on from a thread that was saved before this process, so a replay passes over it."""
    graph: Graph | None = None
    tools: Sequence[ToolInfo] = ()
    """For `wrap`."""
    refuses_inside: Mapping[str, str] = field(default_factory=dict)
    """Like `refuses`, at every hold in the run."""
    say: Callable[[str], object] | None = None
    """Adds a user message, where the framework has a place for one."""

    state: Any = None
    """A mutable object, or a function that returns one."""
    implies_state: bool = True
    """Whether a model's messages stand for the state while there is none."""
    write_state: Callable[[Path, Json, CallView], str | None] | None = None
    """Makes an edit at a call, where editing the object in place would not do. It may return a warning."""
    replays_state: bool = True
    """Whether a replay compares the state, and makes the changes of the calls that it answers."""
    credit: Callable[[CallView], CallView | None] | None = None
    """The call to which a change that is noticed at this one belongs. None leaves it for a later stop point."""
    state_at: Callable[[CallView], Json] | None = None
    """For a state that changes only between steps, which the adapter then publishes: the one that a call sees."""
    on_start: Callable[[CallView], object] | None = None
    """Called as each call starts in the run, or in a run nested in it."""
    before_hold: Callable[[CallView], object] | None = None
    """Called as a hold opens in the run, in time to change that call's `refuses` and `warning`."""
