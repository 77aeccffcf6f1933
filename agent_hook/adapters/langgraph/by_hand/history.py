"""A thread's checkpoints as a run: each task a step, with its update and the state after it."""

import itertools
import json
import re
from collections.abc import Callable
from datetime import datetime
from typing import Any

from langgraph.constants import START
from langgraph.errors import GraphInterrupt

from agent_hook import kit
from agent_hook.adapters.langgraph import tools
from agent_hook.adapters.langgraph.graph_run import GraphRun
from agent_hook.adapters.langgraph.interrupt_requests import InterruptRequest
from agent_hook.adapters.langgraph.invocation import Invocation, Route
from agent_hook.adapters.langgraph.seams import CONFIGURABLE
from agent_hook.adapters.langgraph.threads import InterruptedThread
from agent_hook.kit.values import capture


def checkpoint_id(config: Any) -> str | None:
    return str(config[CONFIGURABLE]["checkpoint_id"]) if config else None


def saved_at(time: str) -> str:
    return f"{datetime.fromisoformat(time).astimezone():%Y-%m-%d %H:%M:%S}"


def status_of(graph: Any, snapshot: Any) -> tuple[str, str]:
    """One word, and what lies behind it."""
    due = ", ".join(dict.fromkeys(snapshot.next or (task.name for task in snapshot.tasks)))
    if snapshot.interrupts:
        asked = [capture(each.value) for each in snapshot.interrupts]
        texts = [each if isinstance(each, str) else json.dumps(each, ensure_ascii=False, default=str) for each in asked]
        return "waiting", f"at {due}: {'; '.join(texts)}"
    if failed := next((task for task in snapshot.tasks if task.error), None):
        return "failed", f"at {failed.name}: {failed.error}"
    if not snapshot.tasks:
        return "finished", ""
    stops, after = graph.interrupt_before_nodes, graph.interrupt_after_nodes
    led_here = (
        {target for source, target in graph.builder.edges if source in after} if hasattr(graph, "builder") else ()
    )
    is_asked_for = "*" in (stops, after) or {*stops, *led_here} & set(snapshot.next)
    return "waiting" if is_asked_for else "unfinished", f"before {due}"


def missing_nodes(graph: Any, checkpoint: Any) -> list[str]:
    """Those that show the thread to be another graph's: one that is due, or all that ever ran."""
    due = {name.removeprefix("branch:to:") for name in checkpoint["channel_values"] if name.startswith("branch:to:")}
    ran = {name for name in checkpoint["versions_seen"] if not name.startswith("__")}
    return sorted(due - graph.nodes.keys() or (ran if ran.isdisjoint(graph.nodes) else ()))


def lineage(latest: Any, history: list[Any]) -> list[Any]:
    """The snapshots that led to the latest, oldest first. Other branches, left by time travel, are passed over."""
    by_id, chain = {checkpoint_id(each.config): each for each in history}, [latest]
    while parent := by_id.pop(checkpoint_id(chain[-1].parent_config), None):
        chain.append(parent)
    return chain[::-1]


def _as_error(saved: object) -> BaseException:
    """A database keeps only an error's `repr`, so its class is a stand-in of the same name."""
    if isinstance(saved, BaseException):
        return saved
    found = re.fullmatch(r"(\w+)\((.*)\)", str(saved), re.DOTALL)
    name, message = found.groups() if found else ("Exception", saved)
    error: BaseException = type(name, (Exception,), {})(message)
    return error


class History:
    def __init__(self, graph: Any, config: Any, note_step: Callable[[kit.Handle, str], None]) -> None:
        """`note_step` is told each step, with the id of the checkpoint before it."""
        self._graph, self._note_step = graph, note_step
        run = GraphRun()
        handle = kit.prepare(run.describe(graph.get_name(), config[CONFIGURABLE]["thread_id"], None))
        assert handle is not None
        self.run = run.handle = handle
        handle.args.clear()
        self._thread = InterruptedThread(graph, handle, config, {}, is_async=False)
        self._invocation = run.invocation = Invocation(graph, handle, None, self._thread)
        self._sources: list[str] = []
        run.begin()
        run.draw(self._invocation)
        tools.list_tools_of(graph, handle)

    def record(self, snapshots: list[Any], *, can_resume: bool) -> None:
        self._publish(snapshots[0], self.run)
        for before, after in itertools.pairwise(snapshots):
            if after.metadata.get("source") == "loop":
                self._record_tasks(before, after)
            else:
                if after.metadata.get("source") == "update":
                    self.run.emit("update_state", {"saved": saved_at(after.created_at)})
                self._publish(after, self.run)
        latest = snapshots[-1]
        steps = self._record_tasks(latest, None)
        self._invocation.routes[()] = Route({task.name: list(self._sources) for task in latest.tasks})
        self._invocation.close(will_resume=True)
        requests = [InterruptRequest(steps[task.id], asked) for task in latest.tasks for asked in task.interrupts]
        if latest.tasks and not requests:
            requests = [InterruptRequest(self.run, f"The thread stopped {status_of(self._graph, latest)[1]}")]
        for request in requests if can_resume else ():
            self._thread.park(request)
        self._thread.finish(None, was_interrupted=bool(requests))

    def _publish(self, snapshot: Any, writer: kit.Handle) -> None:
        values = snapshot.values
        self._invocation.values = values if isinstance(values, dict) else {"__root__": values}
        if values:
            self._invocation.publish(writer)

    def _record_tasks(self, before: Any, after: Any) -> dict[str, kit.Handle]:
        """Without a checkpoint `after` them, only those that have left a trace."""
        steps = {}
        for task in before.tasks:
            if task.name == START:
                self.run.emit("input", task.result)
            elif after is not None or task.interrupts or task.error or task.result is not None:
                steps[task.id] = self._begin_step(task, before, after or before)
        if after is not None:
            self._publish(after, next(iter(steps.values())) if len(steps) == 1 else self.run)
            self._sources = list(dict.fromkeys(step.name for step in steps.values()))
        for task in before.tasks:
            if (step := steps.get(task.id)) and (after is not None or not (task.interrupts or task.error)):
                step.record_result(task.result)
                step.end()
            elif step:
                step.end(GraphInterrupt() if task.interrupts else _as_error(task.error))
        return steps

    def _begin_step(self, task: Any, before: Any, saved: Any) -> kit.Handle:
        code = getattr(self._graph.nodes.get(task.name), "bound", None)
        function = getattr(code, "func", None) or getattr(code, "afunc", None)
        # A checkpoint does not say which of several nodes led here.
        sources = self._sources if len(self._sources) < 2 else []
        described = kit.Step(
            task.name, {"saved": saved_at(saved.created_at)}, function=function, sources=sources, is_counted=False
        )
        step = kit.prepare(described, self.run)
        assert step is not None
        step.begin()
        self._note_step(step, str(checkpoint_id(before.config)))
        return step
