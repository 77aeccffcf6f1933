"""One execution of one graph or subgraph: its state, and the way it takes from node to node."""

import contextlib
import threading
from collections import Counter
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Protocol

from langgraph.constants import START
from langgraph.types import PregelExecutableTask

from agent_hook import kit
from agent_hook.adapters.langgraph import channels
from agent_hook.adapters.langgraph.seams import PULL, SENDS
from agent_hook.adapters.langgraph.threads import InterruptedThread
from agent_hook.adapters.langgraph.topology import node_id
from agent_hook.kit.values import ABSENT, Json, capture

current_invocation: ContextVar["Invocation | None"] = ContextVar("agdbg_langgraph", default=None)
current_router: ContextVar["Part | None"] = ContextVar("agdbg_langgraph_router", default=None)


class Part:
    """This adapter's object for a run, a node, a tool call or a router. It is the `owner` of its call."""

    handle: kit.Handle
    """A router is no call, and has the handle of the call that its graph runs in."""
    invocation: "Invocation | None"


class Step(Protocol):
    """What an edit of the state needs of a node's call."""

    handle: kit.Handle
    is_subgraph: bool
    unseen_edits: set[str] | None


@dataclass
class Route:
    """A graph's way so far. It outlives an interrupted invocation, so that the resumed one draws each edge once."""

    sources: dict[str, list[str]] = field(default_factory=dict)
    """For each node that is due, the nodes that sent the graph there."""
    started_tasks: set[str] = field(default_factory=set)


class Invocation:
    def __init__(self, graph: Any, parent: kit.Handle, around: "Invocation | None", thread: InterruptedThread) -> None:
        """`parent` is the run, or the step that a subgraph runs in. `around` is the graph whose task this is in."""
        self.graph = graph
        self.run = parent.run
        self.parent = parent
        self.around = around
        self.thread = thread
        self.outer = None if parent.kind == "run" else around
        """The enclosing graph, when it is drawn in the same run."""
        self.node = parent.name if self.outer else None
        self.group: int | None = None
        """Tells a subgraph's steps and states from those of the subgraphs beside it."""
        self.lock: threading.RLock = self.outer.lock if self.outer else threading.RLock()
        """Guards the state of all the graphs in the run."""
        self.routes: dict[tuple[str, ...], Route] = self.outer.routes if self.outer else {}
        """Those of all the graphs in the run, by checkpoint namespace."""
        self.keys: list[str] = list(graph.stream_channels_list) if hasattr(graph, "builder") else []
        self.loop: Any = None
        self.values: dict[str, Any] = {}
        self.captured: Json = ABSENT
        self.is_edited = False
        """Whether the state changed since LangGraph read the inputs of this step's tasks."""
        self.has_interrupted_task = False
        self.is_over = False
        self.steps: dict[str, Step] = {}
        """This step's calls, by task id."""
        self._route = Route()

    @contextlib.contextmanager
    def inside(self) -> Iterator[None]:
        token = current_invocation.set(self)
        try:
            with self.parent.inside():
                yield
        finally:
            current_invocation.reset(token)

    def lineage(self) -> Iterator["Invocation"]:
        invocation: Invocation | None = self
        while invocation is not None:
            yield invocation
            invocation = invocation.outer

    def state(self) -> dict[str, Any]:
        """A subgraph's keys lie over those of the graphs around it."""
        return {**self.outer.state(), **self.values} if self.outer else dict(self.values)

    @property
    def has_state(self) -> bool:
        return any(each.keys for each in self.lineage())

    def publish(self, writer: kit.Handle, writers: dict[str, list[kit.Handle]] | None = None) -> None:
        """Records the state as this graph sees it. It changes between two steps, and not around every call."""
        if self.has_state:
            with self.lock:
                self.captured = self.run.publish_state(self.state(), writer, self.group, writers)

    def write(self, changed: dict[str, Any]) -> None:
        for step in list(self.steps.values()):
            if (unseen := step.unseen_edits) is not None:
                unseen.update(changed)
        channels.write(self.loop, changed)
        self.values, self.is_edited = channels.read(self.loop, self.keys), True
        self.captured = capture(self.state())

    @kit.shielded
    def bind(self, loop: Any) -> None:
        self.loop = loop
        self._route = self.routes.setdefault(loop.checkpoint_ns, self._route)
        self.values = channels.read(loop, self.keys)
        if self.keys and not loop.channels[START].is_available():  # Otherwise the input has yet to reach the state.
            self.publish(self.parent)

    def sources_of(self, task: PregelExecutableTask) -> list[str] | None:
        """None for a task of the functional API, whose order is learned."""
        if task.path[0] != PULL and task.path[-1] is True:
            return None
        is_new = task.id not in self._route.started_tasks
        self._route.started_tasks.add(task.id)
        sources = self._route.sources.get(task.name, []) if is_new else []
        return [node_id(self.node, name) for name in sources if name != START]

    @kit.shielded
    def note_step_done(self, tasks: list[PregelExecutableTask]) -> None:
        """The tasks' writes have reached the channels."""
        loop, route = self.loop, self._route
        for task in tasks:
            route.sources.pop(task.name, None)
        for task in tasks:
            for channel, value in task.writes:
                for target in [value.node] if channel == SENDS else loop.trigger_to_nodes.get(channel, ()):
                    if task.name not in (sources := route.sources.setdefault(target, [])):
                        sources.append(task.name)
        self._publish_updates(tasks)
        while self.steps:
            self.steps.popitem()[1].handle.let_go()
        route.started_tasks.clear()

    def _publish_updates(self, tasks: list[PregelExecutableTask]) -> None:
        """Credits each key to the step that wrote it, and names them all where parallel steps share the key."""
        now = channels.read(self.loop, self.keys)
        # A subgraph's state is recorded again after its neighbour's. A step that wrote nothing did not cause that.
        is_idle = self.outer is not None and not any(key in now for task in tasks for key, _ in task.writes)
        only = self.steps.get(tasks[0].id) if len(tasks) == 1 and not is_idle else None
        shared: dict[str, list[kit.Handle]] = {}
        if len(tasks) > 1:
            written = {task.id: {key for key, _ in task.writes if key in now} for task in tasks}
            writers = Counter(key for keys in written.values() for key in keys)
            for task_id, step in self.steps.items():
                if own := {key: now[key] for key in written.get(task_id, ()) if writers[key] == 1}:
                    self.values |= own
                    self.publish(step.handle)
                for key in written.get(task_id, set()) - own.keys():
                    shared.setdefault(key, []).append(step.handle)
        self.values, self.is_edited = now, False
        self.publish(only.handle if only else self.parent, shared)

    @property
    def is_checkpointed(self) -> bool:
        return getattr(self.loop, "checkpointer", None) is not None

    @property
    def has_stopped(self) -> bool:
        """Whether it is at an `interrupt_before` or `interrupt_after` of this very graph."""
        return getattr(self.loop, "status", None) in ("interrupt_before", "interrupt_after")

    @property
    def was_interrupted(self) -> bool:
        return self.has_stopped or self.has_interrupted_task

    def describe_stop(self) -> str:
        loop = self.loop
        names = channels.due_nodes(loop) if loop.status == "interrupt_after" else [t.name for t in loop.tasks.values()]
        due = ", ".join(dict.fromkeys(node_id(self.node, name) for name in names))
        return f"The graph stopped at its {loop.status}. Next: {due or 'the end'}."

    def close(self, *, will_resume: bool) -> None:
        self.is_over = True
        if self.loop is not None and not will_resume:
            self.routes.pop(self.loop.checkpoint_ns, None)
        self.loop = None
        self.steps.clear()


def innermost_call() -> kit.Handle | None:
    return next(kit.around(), None)


def parts_around(call: kit.Handle | None) -> Iterator[Part]:
    """From that call outwards, with the router that the running code is in, if any, in its place."""
    router = current_router.get()
    while call is not None:
        if router is not None and router.handle == call:
            yield router
        if isinstance(call.owner, Part):
            yield call.owner
        call = call.parent


def invocation_of(call: kit.Handle | None) -> Invocation | None:
    """The graph that a call is in."""
    return next((part.invocation for part in parts_around(call)), None)
