"""A graph's run: its diagram, edits of its state, and `say`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from langchain_core.messages import HumanMessage
from langgraph.errors import GraphBubbleUp

from agent_hook.adapters.langgraph import channels
from agent_hook.adapters.langgraph.editable_call import EditableCall
from agent_hook.adapters.langgraph.in_place import count_for_restart
from agent_hook.adapters.langgraph.invocation import Invocation, Route, invocation_of
from agent_hook.adapters.langgraph.seams import ABILITIES
from agent_hook.adapters.langgraph.state_edits import check_edit, share_of
from agent_hook.adapters.langgraph.topology import diagram_of
from agent_hook.capture.edits import Fields, edit
from agent_hook.capture.tracker import Tracker
from agent_hook.capture.walk import capture
from agent_hook.control.stops import Frame, Stop
from agent_hook.control.waiting import Site, Verdict, Waiting
from agent_hook.engine.calls import Call
from agent_hook.engine.recorded_run import ActiveRun
from agent_hook.errors import Refused
from agent_hook.protocol.events import Fault
from agent_hook.protocol.nesting import outwards
from agent_hook.protocol.replies import message_list_key
from agent_hook.protocol.values import ABSENT, Json, Path
from agent_hook.shield import fails_open, shielded

if TYPE_CHECKING:
    from agent_hook.process.session import Session

_FINISHED = "the graph has finished its steps"
_NO_STATE = "this graph has no state of its own; edit a task's args or its result"


class GraphRun(ActiveRun):
    is_changed_in_place = False
    invocation: Invocation

    def __init__(self, session: "Session", name: str, thread_id: str | None, parent: Call | None) -> None:
        super().__init__(session, name, state={}, thread_id=thread_id, parent=parent)
        self.routes: dict[tuple[str, ...], Route] = {}
        self.answered_tools: dict[tuple[Any, ...], Any] = {}
        """The arguments and outputs of tools, once the user had answered their interrupts, by task and tool call."""
        self._drawn: set[str] = set()
        self._said: list[str] = []

    def is_interrupt(self, error: BaseException) -> bool:
        return isinstance(error, GraphBubbleUp)

    def note_start(self, call: Call) -> None:
        super().note_start(call)
        self.note_inner_start(call)

    def note_inner_start(self, call: Call) -> None:
        if call.kind in ("model", "tool"):
            count_for_restart(call)

    @fails_open
    def draw(self, invocation: Invocation) -> bool:
        """Says whether the graph was new. A subgraph that only shows at run time is added when it first runs."""
        diagram = diagram_of(invocation.graph, invocation.node)
        ids = {node.id for node in diagram.nodes}
        if ids <= self._drawn:
            return False
        self._drawn |= ids
        self.declare(diagram)
        return True

    @shielded
    def end(self, error: BaseException | None = None) -> None:
        while self._said:
            self.note(f"no model call followed, so the model never saw: say {self._said.pop(0)}")
        super().end(error)

    @fails_open
    def note(self, message: str) -> None:
        self.session.journal.write(Fault(call=self.id, message=str(capture(message))))

    def let_go(self, asker: Call) -> None:
        """Drops the program's objects from this idle run, and from the calls between it and one that asked."""
        for call in outwards(asker):
            if isinstance(call, EditableCall):
                call.let_go()
            if invocation := vars(call).get("invocation"):
                invocation.graph, invocation.values = None, {}
            call.args, call.result, call.error = {}, None, None
            if isinstance(call, GraphRun):
                call._forget_state()
            if call is self:
                return

    def _forget_state(self) -> None:
        with self._lock:
            self.state, self.recent = {}, {}
            self._trackers.clear()
            self._state_tracker = Tracker(self.session.journal, self.recent)

    # The state changes between two steps, so it is recorded there rather than around every call.

    def snapshot(self, writer: Call, label: str | None = None) -> None:
        if label is not None:
            self.show(invocation_of(writer) or self.invocation, writer, label)

    def show(self, invocation: Invocation, writer: Call, label: str | None = None) -> None:
        if label is None and not any(each.keys for each in invocation.lineage()):
            return
        with self._lock:
            self.state = invocation.state()
            super().snapshot(writer, label)
            invocation.captured = self.current_state
            if self._state_at_last_stop is ABSENT and self.state:
                self._state_at_last_stop = self.captured_state
        if self.say is None and _message_list(invocation) is not None:
            self.say = self._keep_for_model

    def scope(self, call: Call, frame: Frame, name: str, phase: str) -> dict[str, Json]:
        captured = (invocation_of(call) or self.invocation).captured  # Parallel subgraphs each have their own.
        return super().scope(call, frame, name, phase) | {"state": None if captured is ABSENT else captured}

    def arrive(
        self,
        call: Call,
        frame: Frame,
        subject: str,
        name: str,
        phase: str,
        mode: str,
        site: Callable[[Stop], Site],
        insist: str | None = None,
    ) -> Waiting | Verdict | None:
        def site_with_state(stop: Stop) -> Site:
            invocation = invocation_of(call) or self.invocation
            self.show(invocation, invocation.parent)
            call.warning = call.warning or invocation.warning
            call.refusals = {**self._refusals_in(invocation, call), **call.refusals}
            return site(stop)

        return super().arrive(call, frame, subject, name, phase, mode, site_with_state, insist)

    def _refusals_in(self, invocation: Invocation, call: Call) -> dict[str, str]:
        refusals = {}
        if self.say is None:
            refusals["say"] = "the state has no message list with a reducer, such as add_messages"
        if not any(each.keys for each in invocation.lineage()):
            refusals["set state"] = _NO_STATE
        if call is self:
            refusals |= dict.fromkeys(("set state", "say"), _FINISHED)
        return refusals | ABILITIES.lost

    def edit_state(self, path: Path, value: Json, writer: Call) -> None:
        here = invocation_of(writer) or self.invocation
        if here.is_over or here.loop is None:
            raise Refused(_FINISHED)
        with self._lock:
            owners = {key: each for each in reversed(list(here.lineage())) for key in each.keys}
            old = here.state()
            types = Fields({key: channels.value_type(owner.loop.channels[key]) for key, owner in owners.items()})
            new = edit(old, path, value, types, in_place=False)
            changed = {key: item for key, item in new.items() if key not in old or item is not old[key]}
            for key in changed:
                if channels.holds_messages(old.get(key)):
                    changed[key] = channels.as_messages(changed[key])
            edits = {each: share_of(each, owners, old, changed) for each in here.lineage()}
            for owner, share in edits.items():
                for key, item in share.items():
                    check_edit(owner, key, item)
            for owner, share in reversed(edits.items()):
                self._write(owner, share)
                channels.announce(owner.loop, share)
            # A replay repeats an edit made before a call, and would make it twice if it were the call's work too.
            is_before_call = writer.kind in ("model", "tool") and writer.pending and len(path) > 1
            self.show(here, (is_before_call and writer.parent) or writer)
            self._state_at_last_stop = self.captured_state

    def warn_of_state_edit(self, call: Call) -> str | None:
        here = invocation_of(call) or self.invocation
        busy = [step.name for step in list(here.steps.values()) if step.holds_old_state and not step.is_subgraph]
        if not busy:
            return None
        return f"{', '.join(busy)} has already read the state, and what it changes is applied on top of this edit"

    def _write(self, owner: Invocation, changed: dict[str, Any]) -> None:
        if changed:
            for step in list(owner.steps.values()):
                step.expect_edit(changed)
            channels.write(owner.loop, changed)
            owner.values, owner.is_edited = channels.read(owner.loop, owner.keys), True
            owner.captured = capture(owner.state())

    def _keep_for_model(self, text: str) -> None:
        if self.invocation.is_over:
            raise Refused(_FINISHED)
        self._said.append(text)

    @shielded
    def take_said(self, call: Call) -> list[HumanMessage]:
        """What the user said, for a model call that is about to be made. It joins the state at the same moment.

        Any earlier, it could come between a tool call and its result, which providers reject.
        """
        here = invocation_of(call)
        place = _message_list(here) if self._said and here else None
        if here is None or place is None:
            return []
        owner, key = place
        with self._lock:
            earlier = owner.values[key]
            if not self._said or (earlier and channels.as_messages(earlier[-1:])[0].model_dump().get("tool_calls")):
                return []
            plain = [{"role": "user", "content": text} for text in self._said]
            said: Any = channels.as_messages(plain)
            messages = [*earlier, *(plain if earlier and not channels.holds_messages(earlier) else said)]
            channels.check_writable(owner.loop, key, messages)
            self._write(owner, {key: messages})
            self._said.clear()
            self.show(here, here.parent)
        return list(said)


def _message_list(invocation: Invocation) -> tuple[Invocation, str] | None:
    """Without a reducer, the node's own update would replace the list and lose the message."""
    for owner in invocation.lineage():
        captured = owner.captured if isinstance(owner.captured, dict) else {}
        key = message_list_key({key: captured.get(key) for key in owner.values})
        if key is not None and owner.loop is not None and channels.has_reducer(owner.loop.channels[key]):
            return owner, key
    return None
