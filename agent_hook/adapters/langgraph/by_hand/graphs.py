"""Runs a graph on a thread, and lists, loads and copies the threads that are saved."""

import asyncio
import copy
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from typing import Any

from langgraph.store.base import BaseStore

from agent_hook import kit
from agent_hook.adapters.langgraph.by_hand import savers
from agent_hook.adapters.langgraph.by_hand.history import (
    History,
    checkpoint_id,
    lineage,
    missing_nodes,
    saved_at,
    status_of,
)
from agent_hook.adapters.langgraph.by_hand.inputs import Input
from agent_hook.adapters.langgraph.seams import BY_HAND, CONFIGURABLE
from agent_hook.adapters.langgraph.storage.copies import directly
from agent_hook.adapters.langgraph.storage.stores import StoreCopy
from agent_hook.adapters.langgraph.threads import InterruptedThread
from agent_hook.adapters.langgraph.topology import with_subgraphs
from agent_hook.kit.recorded import Beginning
from agent_hook.kit.starting import SavedThread, Startable, Thread
from agent_hook.kit.values import Json, capture, safe_text

_PATIENCE_SECONDS = 5
_LANGGRAPHS_OWN = ("source", "step", "parents", "writes", "run_id", "thread_id")
_MAY_BE_RUNNING = "Thread {} stopped at no interrupt, so another process may still be running it. Resume it here?"


def startable(graph: Any, checkpoints: str | None, loop: asyncio.AbstractEventLoop, is_async: bool) -> Startable:
    graphs, given = Graphs(graph, savers.storage_for(graph, checkpoints, loop), loop), Input(graph)
    is_async = is_async or savers.is_async(graphs.storage.own) or _has_async_code(graph)

    def shown(result: Any) -> Any:
        messages = result.get(given.message_key) if isinstance(result, dict) else None
        return str(messages[-1].text) if messages and hasattr(messages[-1], "text") else result

    def run(value: Any, thread: Thread) -> Any:
        saved = graphs.thread(thread)
        with saved.storage.writing() as saver:
            running = saved.graph_on(saver)
            if saved.is_unread:
                saved.note_state(running.get_state(saved.config))
            result = running.invoke(value, saved.config_of_run(), context=thread.context)
            with directly():
                saved.note_state(running.get_state(saved.config))
        return shown(result)

    async def run_async(value: Any, thread: Thread) -> Any:
        saved = graphs.thread(thread)
        async with saved.storage.writing_async() as saver:
            running = saved.graph_on(saver)
            if saved.is_unread:
                saved.note_state(await running.aget_state(saved.config))
            result = await running.ainvoke(value, saved.config_of_run(), context=thread.context)
            with directly():
                saved.note_state(await running.aget_state(saved.config))
        return shown(result)

    return Startable(
        run_async if is_async else run,
        schema=given.schema,
        read=given.read,
        context=graph.context_schema,
        threads=graphs,
    )


def _has_async_code(graph: Any) -> bool:
    """Whether a node, a router or a tool has no sync form."""
    parts: list[Any] = []
    for each, _ in with_subgraphs(graph, None):
        parts += [node.bound for node in each.nodes.values()]
        branches = each.builder.branches.values() if hasattr(each, "builder") else ()
        parts += [branch.path for by_name in branches for branch in by_name.values()]
    parts += [inner for part in parts for inner in getattr(part, "steps", ())]
    parts += [tool for part in parts for tool in getattr(part, "tools_by_name", {}).values()]
    return any(
        getattr(part, "func", None) is None and (getattr(part, "afunc", None) or getattr(part, "coroutine", None))
        for part in parts
    )


class GraphThread:
    """One thread of the graph. Its runs find it in their config, so that `send` resumes them through the starter."""

    def __init__(self, graphs: "Graphs", thread: Thread) -> None:
        self.thread = thread
        self.storage = graphs.storage
        self.config: Any = {CONFIGURABLE: {"thread_id": thread.id}}
        self.confirm: str | None = None
        self.replaced: dict[str, Any] = {}
        """The attributes of the graph that a fork has others for."""
        self._graphs = graphs
        self._place: Json = None

    @property
    def is_unread(self) -> bool:
        return self.thread.is_from_storage and self._place is None

    @property
    def warning(self) -> str | None:
        if not self.thread.is_from_storage or self.storage is not self._graphs.storage:
            return None
        return safe_text(f"an answer really resumes thread {self.thread.id} in {self.storage.place}")

    def graph_on(self, saver: Any) -> Any:
        graph = copy.copy(self._graphs.graph)
        vars(graph).update(self.replaced, checkpointer=saver)
        return graph

    def config_of_run(self) -> Any:
        return {CONFIGURABLE: self.config[CONFIGURABLE] | {BY_HAND: self}}

    def note_state(self, snapshot: Any) -> None:
        """LangGraph saves the plain values of a call's config beside each checkpoint. A later call needs them too."""
        self._place, self.thread.is_finished = _place_in(snapshot), not snapshot.tasks
        for key, value in (snapshot.metadata or {}).items():
            is_programs = key not in _LANGGRAPHS_OWN and not key.startswith(("checkpoint_", "langgraph_", "ls_", "lc_"))
            if is_programs and isinstance(value, str | int | float):
                self.config[CONFIGURABLE][key] = value

    def adopt(self, run: kit.RunHandle) -> None:
        """Each call of the graph tells of its run, before a new one begins."""
        if not self.thread.is_from_storage or run.has_begun:
            return
        run.spec.is_from_storage, on_start = True, run.spec.on_start

        def note_step(call: kit.CallView) -> None:
            step, loop = kit.Handle.of(call), run.owner.invocation.loop
            if call.kind == "step" and step.parent == run and loop is not None:
                self._graphs.steps[step] = self, loop.checkpoint["id"]
            if on_start is not None:
                on_start(call)

        run.spec.on_start = note_step

    def check(self) -> None:
        """Refuses an answer to a question that the thread no longer asks."""
        if self.thread.last_run is not None and wait([self.thread.last_run], _PATIENCE_SECONDS).not_done:
            raise kit.Refused("the run that was interrupted has other nodes still at work; try again")
        with self.storage.reading() as saver:
            place = saver and _place_in(self.storage.ask(self.graph_on(saver), "get_state", self.config))
        if place != self._place:
            raise kit.Refused(f"thread {self.thread.id} was resumed or changed elsewhere; `load` it again")

    def resume(self, given: Any) -> Future[None]:
        self.confirm = None
        return self.thread.run(given, self.thread)


def _place_in(snapshot: Any) -> Json:
    """A task's second question has the id of its first, and the same checkpoint."""
    asked = [[each.id, capture(each.value)] for each in snapshot.interrupts]
    return [snapshot.config[CONFIGURABLE].get("checkpoint_id"), sorted(asked, key=lambda each: str(each[0]))]


class _CopiedStore(BaseStore):
    """Reads the graph's store, and keeps what is written to itself."""

    def __init__(self, real: Any) -> None:
        self._real, self._copy = real, StoreCopy(real, Beginning(None))
        self.supports_ttl, self.ttl_config = real.supports_ttl, real.ttl_config

    def batch(self, ops: Iterable[Any]) -> Any:
        return self._copy.method(self._real, "batch")(ops)

    async def abatch(self, ops: Iterable[Any]) -> Any:
        return await self._copy.method(self._real, "abatch")(ops)


class Graphs:
    """The graph's `SavedThreads`: those in its storage, and the copies that forks have made."""

    def __init__(self, graph: Any, storage: savers.Storage, loop: asyncio.AbstractEventLoop) -> None:
        self.graph, self.storage, self.place = graph, storage, storage.place
        self.steps: dict[kit.Handle, tuple[GraphThread, str]] = {}
        """For each step of a saved thread: that thread, and the id of the checkpoint before the step."""
        self._copies: dict[str, GraphThread] = {}
        self._loop = loop

    def thread(self, thread: Thread) -> GraphThread:
        thread.memory = thread.memory or GraphThread(self, thread)
        found: GraphThread = thread.memory
        return found

    def ids(self) -> list[str]:
        with self.storage.reading() as saver:
            return [*reversed(self._copies), *(self.storage.ids(saver) if saver else ())]

    def describe(self, ids: list[str]) -> list[SavedThread]:
        found = [
            self._describe(each.storage, each.storage.own, name) for name in ids if (each := self._copies.get(name))
        ]
        if saved := [name for name in ids if name not in self._copies]:
            with self.storage.reading() as saver:
                found += [self._describe(self.storage, saver, name) for name in saved if saver]
        return [each for each in found if each is not None]

    def _describe(self, storage: savers.Storage, saver: Any, name: str) -> SavedThread | None:
        config, graph = {CONFIGURABLE: {"thread_id": name}}, copy.copy(self.graph)
        graph.checkpointer = saver
        if (saved := storage.ask(saver, "get_tuple", config)) is None:
            return None
        if missing := missing_nodes(graph, saved.checkpoint):
            detail = f"this graph has no node {', '.join(missing)}, so it cannot run that thread"
            return SavedThread(name, "foreign", saved_at(saved.checkpoint["ts"]), detail)
        status, detail = status_of(graph, storage.ask(graph, "get_state", config))
        return SavedThread(name, status, saved_at(saved.checkpoint["ts"]), detail)

    def load(self, thread: Thread) -> int:
        saved, storage = self.thread(thread), self.thread(thread).storage
        with storage.reading() as saver:
            graph = saved.graph_on(saver)
            latest = storage.ask(graph, "get_state", saved.config)
            snapshots = lineage(latest, storage.ask(graph, "get_state_history", saved.config))
            is_foreign = missing_nodes(graph, storage.ask(saver, "get_tuple", saved.config).checkpoint)
        for parked in kit.parked(InterruptedThread):
            if parked.key.by_hand is saved:
                parked.key.abandon()
        saved.note_state(latest)
        saved.confirm = _MAY_BE_RUNNING.format(thread.id) if status_of(graph, latest)[0] == "unfinished" else None
        history = History(graph, saved.config_of_run(), lambda step, before: self.steps.update({step: (saved, before)}))
        history.record(snapshots, can_resume=not is_foreign)
        return history.run.seq

    def copy(self, step: int, new_thread: Callable[[str], Thread]) -> Thread:
        original, last = next((place for each, place in list(self.steps.items()) if each.seq == step), (None, ""))
        if original is None:
            raise kit.Refused("a saved thread is forked at one of its steps")
        forked, storage = self.thread(new_thread(original.thread.id)), original.storage
        with storage.reading() as saver:
            history = storage.ask(saver, "list", {CONFIGURABLE: {"thread_id": original.thread.id}}) if saver else []
            history = sorted(
                (each for each in history if each.checkpoint["id"] <= last), key=lambda each: each.checkpoint["id"]
            )
            if not history or checkpoint_id(history[-1].config) != last:
                raise kit.Refused("the checkpoint before that step is not saved")
            if missing := missing_nodes(self.graph, history[-1].checkpoint):
                raise kit.Refused(f"this graph has no node {', '.join(missing)}")
            history[-1] = history[-1]._replace(pending_writes=[])  # They are what the step did the first time.
            forked.storage = savers.in_memory(self._loop, like=saver)
            reading, found = forked.storage.own.take_in(saver, forked.thread.id, history), None
            try:
                while True:
                    name, arguments = reading.send(found)
                    found = storage.ask(saver, name, **arguments)
            except StopIteration:
                pass
        store = original.replaced.get("store", self.graph.store)
        forked.replaced = {"cache": None, "store": None if store is None else _CopiedStore(store)}
        forked.config = {CONFIGURABLE: original.config[CONFIGURABLE] | {"thread_id": forked.thread.id}}
        self._copies[forked.thread.id] = forked
        return forked.thread
