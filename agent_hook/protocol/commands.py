"""What a client asks of the hook, and what the hook answers."""

from typing import TypeAlias

from msgspec import field

from agent_hook.protocol.events import Hold, Record, Tagged
from agent_hook.protocol.values import Json


class Pause(Tagged):
    pass


class Unpause(Tagged):
    """Ends a pause that has not held anything yet."""


class Resume(Tagged):
    how: str
    """`continue`, `step`, `next`, `finish` or `into`; at a divergence, `take` or `live`."""
    hold: int | None = None
    """None, with `continue`, releases every hold that allows it."""


class Abort(Tagged):
    hold: int | None = None
    run: int | None = None


class Detach(Tagged):
    pass


class Break(Tagged):
    spec: str
    """The words after `break`, or `watch PATH`."""
    run_of: int | None = None
    """A hold. The breakpoint then applies only in the outermost run around that, and ends with it."""


class Delete(Tagged):
    breakpoint: int | None = None
    """None deletes them all."""


class ListTools(Tagged):
    pass


class Reload(Tagged):
    hold: int | None = None
    """The hold at whose call it is recorded."""


class ListChangedSources(Tagged):
    pass


class Entered(Record):
    """A value as the user typed it. The hook knows the type it must have, so it decides whether it is JSON or text."""

    text: str


class Set(Tagged):
    hold: int
    path: list[str | int]
    value: Entered
    base: Entered | None = None
    """What an editor started from. Only what differs from it is written."""


class Return(Tagged):
    hold: int
    value: Entered


class Raise(Tagged):
    hold: int
    text: str


class Retry(Tagged):
    hold: int


MOST_SAMPLES = 500


class TakeSamples(Tagged):
    """The hold stays. The answer's data has the `run` that the samples are in."""

    hold: int
    count: int
    models: list[str] = field(default_factory=list)


class Pick(Tagged):
    hold: int
    sample: int
    """The `seq` of its start."""


class Send(Tagged):
    hold: int
    event: str
    data: Entered | None = None
    confirmed: bool = False


class Say(Tagged):
    hold: int
    text: str


class CallTool(Tagged):
    tool: str
    args: dict[str, Json]
    hold: int | None = None


class DescribeInput(Tagged):
    pass


class StartRun(Tagged):
    input: Entered
    context: Entered | None = None
    thread: str | None = None
    is_new: bool = False


class ListThreads(Tagged):
    which: str = ""
    """`all` or `waiting`; otherwise the latest few."""


class LoadThread(Tagged):
    thread: str
    context: Entered | None = None


class ForkThread(Tagged):
    step: int


class Restart(Tagged):
    fork: Json = None
    """The settings of the replay that it starts again as."""


class Tell(Tagged):
    """A client without a screen says what it is about to do. The server passes that on to the screens."""

    text: str


ImportedCommand: TypeAlias = DescribeInput | StartRun | ListThreads | LoadThread | ForkThread
"""These are for the object of `agdbg run FILE.py:OBJECT`."""


class Locals(Tagged):
    """Puts the program's `stack`, the selected `frame` and its `locals` among the hold's values."""

    hold: int
    up: int = 0
    """First moves the selection outwards by so many frames, or inwards if negative."""


class ShowSource(Tagged):
    """Answered with a `Listing` for the selected frame."""

    hold: int
    of_call: bool = False
    """For the function that `into` would enter instead, if that is the program's own."""


class FindSource(Tagged):
    """Answered with a `Listing` for one of the program's own files, or for the one that defines that function."""

    name: str


class Py(Tagged):
    hold: int
    code: str


class Listing(Record, kw_only=True):
    file: str
    lines: list[str]
    has_changed: bool = False
    """The file on disk is no longer the one that the running code came from."""
    is_other_code: bool = False
    """Neither are these lines, because that text is gone."""
    is_partly_reloaded: bool = False
    span: tuple[int, int] | None = None
    """The first and last line of the function that was asked for."""


CodeCommand: TypeAlias = Locals | ShowSource | Py
BranchCommand: TypeAlias = Set | Return | Raise | Retry | TakeSamples | Pick | Send | Say | CallTool | CodeCommand
"""These touch live objects, so they run on the held branch's own thread or loop."""
Command: TypeAlias = (
    Pause
    | Unpause
    | Resume
    | Abort
    | Detach
    | Break
    | Delete
    | ListTools
    | Reload
    | ListChangedSources
    | FindSource
    | BranchCommand
    | Restart
    | ImportedCommand
)


class Request(Record):
    id: int
    command: Command | Tell


class Ack(Tagged, kw_only=True):
    id: int = 0
    ok: bool = True
    message: str = ""
    warning: str | None = None
    data: Json = None


class BreakpointStatus(Record):
    id: int
    spec: str
    hits: int = 0
    run: int | None = None
    """The run that it ends with."""


class Imported(Record, kw_only=True):
    """The object of `agdbg run FILE.py:OBJECT`."""

    name: str
    is_ready: bool = False
    has_threads: bool = False
    under_way: int = 0
    ended: int = 0
    outcome: str = ""
    """Of the last of the runs that have ended."""


class Status(Tagged, kw_only=True):
    """Control's memory. Sent on connecting, once caught up, and after each change."""

    holds: list[Hold] = field(default_factory=list)
    breakpoints: list[BreakpointStatus] = field(default_factory=list)
    paused: bool = False
    names: dict[str, list[str]] = field(default_factory=dict)
    """The known names of each of `tool`, `model` and `state`, for completion."""
    lost_events: int = 0
    caught_up: bool = False
    """Every line recorded before this status has been sent."""
    cannot_hold: str | None = None
    """Why, for a program that is only watched, such as one in JavaScript."""
    takes_events: bool = False
    """`send` also reaches a machine that is not idle, with `hold` 0."""
    changed_sources: list[str] | None = None
    """The program's files that have been saved since it loaded them. None from a hook that cannot tell."""
    imported: Imported | None = None

    @property
    def word(self) -> str:
        kinds = {hold.kind for hold in self.holds}
        return "held" if "hold" in kinds else "idle" if kinds else "pausing" if self.paused else "running"


Message: TypeAlias = Ack | Status | Tell
