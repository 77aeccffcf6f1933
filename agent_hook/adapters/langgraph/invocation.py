"""One execution of one graph or subgraph: its state, and the way it takes from node to node."""

import contextlib
from collections import Counter
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from langgraph.constants import START

from agent_hook.adapters.langgraph import channels
from agent_hook.adapters.langgraph.seams import ABILITIES, PULL, SENDS
from agent_hook.adapters.langgraph.topology import node_id
from agent_hook.engine.calls import Call
from agent_hook.protocol.values import ABSENT, Json
from agent_hook.shield import shielded

if TYPE_CHECKING:
    from agent_hook.adapters.langgraph.graph_run import GraphRun
    from agent_hook.adapters.langgraph.nodes import NodeCall
    from agent_hook.adapters.langgraph.threads import Thread

current_invocation: ContextVar["Invocation | None"] = ContextVar("agdbg_langgraph", default=None)


@dataclass
class Route:
    """Outlives an invocation that is interrupted, so that the resumed one draws each edge once."""

    sources: dict[str, list[str]] = field(default_factory=dict)
    """For each node that is due, the nodes that sent the graph there."""
    started_tasks: set[str] = field(default_factory=set)


class Invocation:
    def __init__(
        self, graph: Any, run: "GraphRun", parent: Call, around: "Invocation | None", thread: "Thread"
    ) -> None:
        """`parent` is the run, or the step that a subgraph runs in. `around` is the graph whose task this is in."""
        self.graph = graph
        self.run = run
        self.parent = parent
        self.around = around
        self.thread = thread
        self.outer = None if parent is run else around
        """The enclosing graph, when it is drawn in the same run."""
        self.node = None if parent is run else parent.name
        self.keys: list[str] = list(graph.stream_channels_list) if hasattr(graph, "builder") else []
        self.loop: Any = None
        self.values: dict[str, Any] = {}
        self.captured: Json = ABSENT
        self.is_edited = False
        """Whether the state changed since LangGraph read the inputs of this step's tasks."""
        self.has_interrupted_task = False
        self.is_over = False
        self.steps: dict[str, NodeCall] = {}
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
    def warning(self) -> str | None:
        if self.graph is not None and self.graph.step_timeout:
            return f"the graph's step_timeout of {self.graph.step_timeout:g} s keeps running during this hold"
        if "timeout" in ABILITIES.lost and self.loop and any(task.timeout for task in list(self.loop.tasks.values())):
            return "the node's timeout keeps running during this hold"
        return self.around.warning if self.around else None

    @shielded
    def bind(self, loop: Any) -> None:
        self.loop = loop
        self._route = self.run.routes.setdefault(loop.checkpoint_ns, self._route)
        self.values = channels.read(loop, self.keys)
        if self.keys and not loop.channels[START].is_available():  # Otherwise the input has yet to reach the state.
            self.run.show(self, self.parent)

    def sources_of(self, task: Any) -> list[str] | None:
        """None for a task of the functional API, whose order is learned."""
        if task.path[0] != PULL and task.path[-1] is True:
            return None
        is_new = task.id not in self._route.started_tasks
        self._route.started_tasks.add(task.id)
        sources = self._route.sources.get(task.name, []) if is_new else []
        return [node_id(self.node, name) for name in sources if name != START]

    @shielded
    def note_step_done(self, tasks: list[Any]) -> None:
        """The tasks' writes have reached the channels."""
        loop, route = self.loop, self._route
        for task in tasks:
            route.sources.pop(task.name, None)
        for task in tasks:
            for channel, value in task.writes:
                for target in [value.node] if channel == SENDS else loop.trigger_to_nodes.get(channel, ()):
                    if task.name not in (sources := route.sources.setdefault(target, [])):
                        sources.append(task.name)
        self._show_updates(tasks)
        self.steps.clear()
        route.started_tasks.clear()

    def _show_updates(self, tasks: list[Any]) -> None:
        """Each key as the work of the step that wrote it. One that parallel steps share is the graph's."""
        now = channels.read(self.loop, self.keys)
        writer = self.steps.get(tasks[0].id, self.parent) if len(tasks) == 1 else self.parent
        if len(tasks) > 1:
            written = {task.id: {key for key, _ in task.writes if key in now} for task in tasks}
            writers = Counter(key for keys in written.values() for key in keys)
            for task_id, step in self.steps.items():
                if own := {key: now[key] for key in written.get(task_id, ()) if writers[key] == 1}:
                    self.values |= own
                    self.run.show(self, step)
        self.values, self.is_edited = now, False
        self.run.show(self, writer)

    @property
    def is_checkpointed(self) -> bool:
        return getattr(self.loop, "checkpointer", None) is not None

    @property
    def has_stopped(self) -> bool:
        """At an `interrupt_before` or `interrupt_after` of this very graph."""
        return getattr(self.loop, "status", None) in ("interrupt_before", "interrupt_after")

    @property
    def was_interrupted(self) -> bool:
        return self.has_stopped or self.has_interrupted_task

    def describe_stop(self) -> str:
        due = ", ".join(dict.fromkeys(node_id(self.node, task.name) for task in self.loop.tasks.values()))
        return f"The graph stopped at its {self.loop.status}. Next: {due or 'the end'}."

    def close(self, *, will_resume: bool) -> None:
        self.is_over = True
        if self.loop is not None and not will_resume:
            self.run.routes.pop(self.loop.checkpoint_ns, None)
        self.loop = None
        self.steps.clear()


def invocation_of(call: Call | None) -> Invocation | None:
    """The graph that a call is in."""
    while call is not None and not hasattr(call, "invocation"):
        call = call.parent
    return getattr(call, "invocation", None)
