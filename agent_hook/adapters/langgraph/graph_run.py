"""A graph's run: its diagram, edits of its state, and `say`."""

from typing import Any

from langchain_core.messages import BaseMessage
from langgraph.errors import GraphBubbleUp

from agent_hook import kit
from agent_hook.adapters.langgraph import asking, channels
from agent_hook.adapters.langgraph.in_place import count_for_restart
from agent_hook.adapters.langgraph.invocation import Invocation, Part, invocation_of, parts_around
from agent_hook.adapters.langgraph.seams import STATE_WORDS, adapter
from agent_hook.adapters.langgraph.state_edits import edit_state
from agent_hook.adapters.langgraph.topology import diagram_of
from agent_hook.kit.values import Json, Path, message_list_key

_FINISHED = "the graph has finished its steps"
_NO_STATE = "this graph has no state of its own; edit a task's args or its result"
_NO_MESSAGES = "the state has no message list with a reducer, such as add_messages"


class GraphRun(Part):
    """It spans the calls of a graph from the first input to the end, across interrupts and resumes."""

    handle: kit.RunHandle
    invocation: Invocation

    def __init__(self) -> None:
        self._drawn: set[str] = set()
        self._said: list[str] = []

    def describe(self, name: str, thread_id: str | None, given: Any) -> kit.Run:
        return kit.Run(
            name,
            {"input": given},  # A replay tells the runs of a batch apart by their inputs.
            owner=self,
            thread_id=thread_id,
            control_flow=(GraphBubbleUp,),
            refuses=dict.fromkeys(STATE_WORDS, _FINISHED),
            state={},
            state_at=self._state_at,
            write_state=self._write_state,
            say=self._keep_for_model,
            on_start=self._on_start,
            before_hold=self._before_hold,
        )

    def begin(self) -> None:
        self.handle.on_end(self._note_unheard)
        self.handle.begin()

    @kit.fails_open
    def draw(self, invocation: Invocation) -> bool:
        """Says whether the graph was new. A subgraph that only shows at run time is added when it first runs."""
        diagram = diagram_of(invocation.graph, invocation.node)
        ids = {node.id for node in diagram.nodes}
        if ids <= self._drawn:
            return False
        self._drawn |= ids
        self.handle.declare(diagram)
        return True

    def _invocation_at(self, call: kit.CallView) -> Invocation:
        return invocation_of(kit.Handle.of(call)) or self.invocation

    def _state_at(self, call: kit.CallView) -> Json:
        here = self._invocation_at(call)
        # Given a copy, a hold carries its own state, which a parallel subgraph cannot replace by publishing later.
        has_company = here.outer is not None or len(here.steps) > 1
        return dict(here.captured) if has_company and isinstance(here.captured, dict) else here.captured

    def _on_start(self, call: kit.CallView) -> None:
        asking.divert_if_controlled(self.handle)
        if call.kind in ("model", "tool"):
            started = kit.Handle.of(call)
            # Every run around the call is told of it, and only the innermost graph's may count it.
            if next((each for each in parts_around(started) if isinstance(each, GraphRun)), None) is self:
                count_for_restart(started)

    def _before_hold(self, call: kit.CallView) -> None:
        if call.pending and call.kind != "run":  # Nothing need be armed at an `agent_hook.breakpoint()`.
            asking.divert()
        asking.divert_if_controlled(self.handle)
        here = self._invocation_at(call)
        if not here.is_over:
            here.publish(here.parent)  # The state that was published last may be that of a parallel subgraph.
        refusals = {} if here.has_state else {"set state": _NO_STATE}
        refusals |= {} if _message_list(here) else {"say": _NO_MESSAGES}
        self.handle.spec.refuses_inside = refusals | adapter.lost

    def _write_state(self, path: Path, value: Json, call: kit.CallView) -> str | None:
        here, writer = self._invocation_at(call), kit.Handle.of(call)
        if here.is_over or here.loop is None:
            raise kit.Refused(_FINISHED)
        with here.lock:
            edit_state(here, path, value)
            # A replay repeats an edit made before a call, and would make it twice if it were the call's work too.
            is_before_call = writer.kind in ("model", "tool") and writer.is_pending and len(path) > 1
            here.publish((is_before_call and writer.parent) or writer)
        busy = ", ".join(step.handle.name for step in list(here.steps.values()) if step.unseen_edits is not None)
        return f"{busy} has already read the state, and what it returns wins over this edit" if busy else None

    def _keep_for_model(self, text: str) -> None:
        if self.invocation.is_over:
            raise kit.Refused(_FINISHED)
        self._said.append(text)

    def _note_unheard(self) -> None:
        while self._said:
            self.handle.note(f"no model call followed, so the model never saw: say {self._said.pop(0)}")

    @kit.shielded
    def take_said(self, call: kit.Handle) -> list[BaseMessage]:
        """What the user said, for a model call that is about to be made. It joins the state at the same moment.

        Any earlier, it could come between a tool call and its result, which providers reject.
        """
        here = invocation_of(call) if self._said else None
        place = _message_list(here) if here else None
        if here is None or place is None:
            return []
        owner, key = place
        with here.lock:
            earlier = owner.values[key]
            if not self._said or (earlier and channels.as_messages(earlier[-1:])[0].model_dump().get("tool_calls")):
                return []
            plain = [{"role": "user", "content": text} for text in self._said]
            said = channels.as_messages(plain)
            messages = [*earlier, *(plain if earlier and not channels.holds_messages(earlier) else said)]
            channels.check_writable(owner.loop, key, messages)
            owner.write({key: messages})
            self._said.clear()
            here.publish(here.parent)
        return said


def _message_list(invocation: Invocation) -> tuple[Invocation, str] | None:
    """Where `say` adds its message. Without a reducer, the node's own update would replace the list and lose it."""
    for owner in invocation.lineage():
        captured = owner.captured if isinstance(owner.captured, dict) else {}
        key = message_list_key({key: captured.get(key) for key in owner.values})
        if key is not None and owner.loop is not None and channels.has_reducer(owner.loop.channels[key]):
            return owner, key
    return None
