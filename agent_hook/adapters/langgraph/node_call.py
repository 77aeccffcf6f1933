"""One call of a node, or of a task of the functional API: its input, its edits and its interrupts."""

import contextlib
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from typing import Any

from langgraph.errors import ParentCommand
from langgraph.types import PregelExecutableTask

from agent_hook import kit
from agent_hook.adapters.langgraph import channels
from agent_hook.adapters.langgraph.in_place import Asker, can_rewind, rewind, save_answer
from agent_hook.adapters.langgraph.interrupt_requests import InterruptRequest
from agent_hook.adapters.langgraph.invocation import Invocation
from agent_hook.adapters.langgraph.node_updates import NodeUpdate, own_keys
from agent_hook.adapters.langgraph.seams import CONFIGURABLE, PULL, READ, RESUMING, SCRATCHPAD, adapter
from agent_hook.adapters.langgraph.state_edits import updated_keys
from agent_hook.adapters.langgraph.topology import node_id
from agent_hook.kit.values import ABSENT, capture, copied, package_of, same, signature_of

_CACHED = "this node has a cache_policy, so the result of an edit is cached too"
_TIMED = "the node's timeout keeps ticking during this hold"
_INPUT_IS_STATE = {"set args": "a node's input is the state: set state.KEY VALUE"}


class NodeCall(Asker):
    noun = "node"
    invocation: Invocation
    timed_out_after: float | None = None
    unseen_edits: set[str] | None = None
    """While the node's code is at work on the state that it has read: the keys that were edited since."""

    def __init__(
        self, invocation: Invocation, task: PregelExecutableTask, function: Any, given: Any, config: Any
    ) -> None:
        self.invocation = invocation
        self._task, self._function, self._given, self._config = task, function, given, config
        self._scratchpad = config[CONFIGURABLE].get(SCRATCHPAD)
        self._sources = invocation.sources_of(task)
        self._bound = signature_of(function).bind_partial(*given[0], **given[1]) if self._sources is None else None
        """The arguments of a `@task`."""
        self._reads_state = task.path[0] == PULL and bool(invocation.keys)
        self._takes_keys = type(given) is dict and all(type(key) is str for key in given)
        self._update = NodeUpdate(invocation)
        self._input: Any = None
        self._input_as_given: Any = ABSENT
        self._has_run = False
        self.is_subgraph = self._reads_state and function is None
        """Whether a subgraph is the node itself, and so takes the state and hands it back."""
        self.is_checkpointed = self._bound is not None or invocation.is_checkpointed
        self.tools_called: Counter[tuple[Any, ...]] = Counter()
        """The tool calls of this attempt."""

    def begin_group(self, graph: Any, name: str) -> int:
        """A subgraph that is the node itself needs no row of its own."""
        is_the_node = self._function is None and graph in (self._task.subgraphs or ())
        return self.handle.begin_group(None if is_the_node else name)

    def describe(self) -> kit.Step:
        graph, task, is_task = self.invocation, self._task, self._bound is not None
        is_timed = "timeout" in adapter.lost and bool(task.timeout)
        return kit.Step(
            task.name if is_task else node_id(graph.node, task.name),
            self._named_arguments(),
            owner=self,
            function=self._function,
            sources=self._sources,
            group=graph.group,
            is_alone=len(graph.loop.tasks) == 1,
            check=self._check_arguments,
            result=None if is_task or graph.keys in ([], ["__root__"]) else self._update.codec(),
            compares_result=not graph.keys and not is_task,  # That is an entrypoint, whose result is its run's.
            refuses=_INPUT_IS_STATE if self._reads_state else {},
            warning=_CACHED if task.cache_key else _TIMED if is_timed else None,
            timeout="the node's timeout" if is_timed else None,
        )

    def _named_arguments(self) -> dict[str, Any]:
        if self._bound is not None:
            return dict(self._bound.arguments)
        if self._reads_state:
            return {}
        return dict(self._given) if self._takes_keys else {"input": self._given}

    def _check_arguments(self, edited: dict[str, Any]) -> None:
        if (self._bound is not None or not self._takes_keys) and edited.keys() != self.handle.args.keys():
            raise kit.Refused(f"{self.handle.name} takes {', '.join(self.handle.args) or 'no arguments'}")

    def run(self, code: Callable[[Any], Any]) -> Any:
        with self._at_work(may_start_over=False):
            return self._note_update(self.answering(lambda: code(self._next_input())))

    async def run_async(self, code: Callable[[Any], Awaitable[Any]]) -> Any:
        with self._at_work(may_start_over=bool(self._may_start_over())):
            return self._note_update(await self.answering_async(lambda: code(self._next_input())))

    @contextlib.contextmanager
    def _at_work(self, *, may_start_over: bool) -> Iterator[None]:
        self._input = self._fresh_input()
        self.unseen_edits = set() if self._reads_state and not self.is_subgraph else None
        with contextlib.suppress(Exception):  # The input may be a value that cannot be copied.
            self._input_as_given = copied(self._input) if may_start_over else ABSENT
        try:
            yield
        except ParentCommand as command:  # A subgraph has chosen the way on, and that is this step's result.
            self.handle.record_result(command.args[0])
            self.handle.end()
            raise
        except BaseException:
            if self.timed_out_after is not None:
                self.handle.end(TimeoutError(f"the node ran into its timeout of {self.timed_out_after:g} s"))
            raise
        finally:
            self.unseen_edits = None

    @kit.shielded
    def _may_start_over(self) -> bool:
        """Whether the node may start over after changing its input. A copy costs as much as the state is large."""
        if self._function is None or package_of(self._function) in ("langgraph", "langchain"):
            return False
        return self.is_checkpointed or self.handle.is_in_replay or self.handle.may_hold()

    def _fresh_input(self) -> Any:
        if self._reads_state and self.invocation.is_edited:
            node = self.invocation.loop.nodes[self._task.name]
            values = self._config[CONFIGURABLE][READ](node.channels)
            return node.mapper(values) if node.mapper else values
        if not self.handle.args_edited:
            return self._given
        if self._bound is not None:
            self._bound.arguments = self.handle.args
            return self._bound.args, self._bound.kwargs
        return self.handle.args if self._takes_keys else self.handle.args["input"]

    def _next_input(self) -> Any:
        self.tools_called.clear()
        if self._has_run and can_rewind(self._scratchpad):
            rewind(self._scratchpad, "interrupt_counter")
        self._has_run = True
        return self._input

    def _note_update(self, update: Any) -> Any:
        self._update.returned = update
        has_own_keys = self.is_subgraph or (self._function is None and self._task.subgraphs)  # Also if it was sent to.
        if self.invocation.keys and not has_own_keys and self._bound is None:
            self._note_dropped_keys(update)
        if self.unseen_edits:
            self._note_lost_edits(self.unseen_edits, update)
        return update

    @kit.fails_open
    def _note_dropped_keys(self, update: Any) -> None:
        """LangGraph drops them without a word. The finding `dropped-key` is made from this."""
        graph = self.invocation
        for key in own_keys(update) if "__root__" not in graph.keys else ():
            if key not in graph.loop.channels and not str(key).startswith("__"):
                self.handle.emit("dropped key", {"step": self.handle.name, "key": str(key), "known": graph.keys})

    @kit.fails_open
    def _note_lost_edits(self, edited: set[str], update: Any) -> None:
        name, graph = self.handle.name, self.invocation
        for key in sorted(edited.intersection(updated_keys(update))):
            if not channels.has_reducer(graph.loop.channels[key]):
                graph.run.note(f"{name} returned its own {key}, which replaces the edit; set result.{key} after it")

    def can_answer(self, request: InterruptRequest) -> bool:
        return can_rewind(self._scratchpad) and (self.invocation.thread.can_resume or not request.is_static)

    def start_over(self) -> list[Any]:
        if self._input_as_given is not ABSENT and not same(capture(self._input), capture(self._input_as_given)):
            self._input = copied(self._input_as_given)  # The node has changed its input in place.
        rewind(self._scratchpad, "call_counter", "subgraph_counter")
        self._config[CONFIGURABLE][RESUMING] = True  # Subgraphs that the node has run are read from their checkpoints.
        answers: list[Any] = self._scratchpad.resume
        return answers

    def keep_answer(self, answer: Any) -> None:
        save_answer(self._config, answer)
