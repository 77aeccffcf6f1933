"""The open requests for tools whose code is known, and which of the program's calls carries out each."""

import threading
from dataclasses import dataclass, field
from types import FunctionType
from typing import Any

from agent_hook.api import stand_ins
from agent_hook.api.caught_calls import BoundFunction, CaughtCall
from agent_hook.api.tool_parameters import properties_of
from agent_hook.control import catalog
from agent_hook.engine import placing
from agent_hook.engine.calls import Call, Host
from agent_hook.engine.position import current_branch
from agent_hook.kit.handles import Handle
from agent_hook.kit.remote_tools import RemoteTool, is_left_alone
from agent_hook.kit.turns import held
from agent_hook.kit.turns.binding import Binding, OfferedTool, binding_for
from agent_hook.kit.turns.messages import offered_tools
from agent_hook.kit.turns.model_call import ModelCall
from agent_hook.kit.turns.tool_call import UNPARSED, ToolCall, values_in
from agent_hook.protocol.nesting import nearest, outwards
from agent_hook.shield import PastBreakpoints, fails_open, say, shielded


@dataclass(eq=False)
class Expectation:
    tool: ToolCall
    binding: Binding
    functions: list[FunctionType] = field(default_factory=list)
    """Those that catch calls for it. A server's tool has none, since its adapter makes the call."""
    thread: int = field(default_factory=threading.get_ident)
    is_met: bool = False
    is_met_exactly: bool = False
    """By a call that had all the model's values."""
    body: Call | None = None
    """The bound function's call, unless that is a stream, which a program may leave unfinished."""

    def fit(self, values: set[str], here: Call | None, session: Host) -> tuple[int, ...] | None:
        """How well a call with these values, made inside `here`, fits. None if it is some other call."""
        request = self.tool.call
        wanted = values_in(request.args)
        is_exact = wanted <= values
        # A program may clamp or convert the model's values, and a breakpoint must hold such a call too.
        is_related = bool(wanted & values) or self.thread == threading.get_ident()
        if not is_exact and (self.is_met_exactly or not is_related or request.run_record.frame.ended is not None):
            return None
        # Inside another tool it is that tool's own work, which a replay skips.
        around = nearest(here, lambda each: each.kind == "tool")
        if around is not None and around not in outwards(request):
            return None
        branch = current_branch(session.journal.seq)
        is_own_run = here is not None and here.run_record is request.run_record
        is_own_branch = request.frame.branch in (branch, branch.parent)
        return is_exact, is_own_run, is_own_branch, not self.is_met, len(wanted & values)


class Expectations:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._of: dict[ToolCall, Expectation] = {}

    def expect(self, tool: ToolCall, model: ModelCall) -> bool:
        """Returns whether the request can be left to the code that is known for it."""
        name = tool.call.name
        offer = next((each for each in offered_tools(held.with_held_tools(model.call.args)) if each[0] == name), None)
        if offer is None or tool.request.is_free_text or is_left_alone(name):
            return False
        listed = catalog.tools.get(name)
        if not model.call.id:  # A replay answers the model call around this request, and so would bind nothing.
            if isinstance(listed, OfferedTool):
                listed.obstacle = "its request is made inside an @agent_hook.model function; name one with --tool"
            return False
        expectation = Expectation(tool, binding_for(*offer))
        is_remote = (
            isinstance(listed, RemoteTool) and properties_of(listed.schema).keys() == properties_of(offer[2]).keys()
        )
        if not is_remote:
            expectation.functions = expectation.binding.attach(expectation, self._catch)
            if not expectation.functions:
                return False
            tool.call.spec.other_names = [expectation.binding.own_name]
            if not expectation.binding.is_confirmed and Handle(tool.call).may_hold("tool"):
                expectation.binding.announce()
        with self._lock:
            self._of[tool] = expectation
        # Arguments that are no JSON object never reach a function, and can be mended only in the reply.
        return not expectation.binding.is_doubted and UNPARSED not in tool.call.args

    @shielded
    def _catch(
        self, session: Host, function: BoundFunction, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> CaughtCall | None:
        here = placing.open_call(session)
        with self._lock:
            waiting = [
                each
                for each in self._of.values()
                if each.functions and each.tool.call.name == function.name and each.tool.call.session is session
            ]
        if here is not None and here.run_record.apart:
            return None
        given = dict(zip(function.positional, args[function.is_method :], strict=False)) | kwargs
        values = values_in({name: value for name, value in given.items() if not function.hides(name)})
        chosen = self._meet(waiting, values, here, session)
        if chosen is None:
            return None
        if chosen.tool.call.run_record.frame.ended is not None:
            self.stop_catching(chosen.tool)
        parent = chosen.tool.call.parent
        if parent is None or parent.frame.ended is not None or not (here is None or _is_implicit_run(here)):
            parent = placing.enclosing_call(session)
        caught = function.caught_call(parent, args, kwargs, chosen.tool.call.spec)
        chosen.body = None if function.streams else caught.call
        return caught

    def _meet(
        self, waiting: list[Expectation], values: set[str], here: Call | None, session: Host
    ) -> Expectation | None:
        with self._lock:
            fitting = [(fit, each) for each in waiting if (fit := each.fit(values, here, session))]
            if not fitting:
                return None
            fit, chosen = max(fitting, key=lambda pair: pair[0])
            chosen.is_met, chosen.binding.is_doubted, chosen.binding.is_confirmed = True, False, True
            chosen.is_met_exactly |= bool(fit[0])
        return chosen

    def note_call(self, call: Call) -> None:
        """An adapter's tool call carries out a request of its name. A bound function's has met its own already."""
        if not (call.is_observed or call.is_decorated):
            with self._lock:
                waiting = [each for each in self._of.values() if each.tool.call.name == call.name]
            self._meet(waiting, values_in(call.args), call.parent, call.session)

    def was_met(self, tool: ToolCall) -> bool:
        return (expectation := self._of.get(tool)) is not None and expectation.is_met

    @shielded
    def settle(self, tool: ToolCall) -> bool:
        """The program has sent a result. Returns whether the call was recorded where it ran."""
        expectation = self._of.get(tool)
        self.forget(tool)
        if expectation is None or tool.call.id:
            return False
        if not expectation.is_met and not tool.mark_rejected_if_invalid():
            expectation.binding.is_doubted = True
            if Handle(tool.call).may_hold("tool"):
                raise PastBreakpoints(
                    f"tool {tool.call.name} was not held: the program answered the model without calling the code "
                    "that it is bound to, and may have run other code. Its next call is held in the model's reply"
                )
        elif expectation.body and expectation.body.frame.ended is None and Handle(tool.call).may_hold():
            _tell(
                tool,
                "has not ended, but the program has answered the model, as it does after a timeout. "
                "If it is held before its work, `continue` still does that work, and `return` skips it",
            )
        return expectation.is_met

    @fails_open
    def tell_unproven(self, tool: ToolCall) -> None:
        """Its run ends with no result sent, so there is nothing left to hold."""
        expectation = self._of.get(tool)
        if expectation and not expectation.binding.is_confirmed and Handle(tool.call).may_hold("tool"):
            _tell(tool, "was not held: its run ended with no call of the code that it is bound to")

    @shielded
    def move_on(self, model: ModelCall) -> None:
        """Some frameworks send results as plain text. There, the conversation's next request ends those that ran."""
        call = model.call
        with self._lock:
            done = [tool for tool, each in self._of.items() if each.is_met and each.functions]
        for tool in done:
            if tool.call.parent is call.parent and tool.call.frame.branch is call.frame.branch:
                self.stop_catching(tool)

    def stop_catching(self, tool: ToolCall) -> None:
        if (expectation := self._of.get(tool)) is not None:
            functions, expectation.functions = expectation.functions, []
            for function in functions:
                stand_ins.detach(function, expectation)

    def forget(self, tool: ToolCall) -> None:
        self.stop_catching(tool)
        with self._lock:
            self._of.pop(tool, None)


def _tell(tool: ToolCall, what: str) -> None:
    say(f"tool {tool.call.name} {what}.")
    Handle(tool.call.run_record).note(f"tool {tool.call.name} {what}")


def _is_implicit_run(call: Call) -> bool:
    return call is call.run_record and call.run_record.is_implicit
