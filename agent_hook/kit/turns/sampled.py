"""A request that is made inside a sample. This is where tools that nobody has marked are kept from running."""

import functools
from typing import Any

from agent_hook.api import stand_ins
from agent_hook.api.caught_calls import BoundFunction
from agent_hook.control import catalog
from agent_hook.control.stops import Mode
from agent_hook.engine import placing, specs
from agent_hook.engine.calls import Call, Host
from agent_hook.engine.flow import Flow, Outcome
from agent_hook.engine.lifecycle import Attempt
from agent_hook.engine.position import current_call
from agent_hook.engine.samples import Sample, StoppedSample, sample_around, why_unsound
from agent_hook.kit.turns.binding import HOW_TO_REACH, OfferedTool, binding_for
from agent_hook.kit.turns.enclosed import EnclosedCall
from agent_hook.kit.turns.messages import Messages, offered_tools
from agent_hook.protocol.values import Json


def request_in_sample(parent: Call, spec: specs.Model, messages: Messages) -> EnclosedCall:
    sample = sample_around(parent)
    if sample is None:
        raise StoppedSample("its sample has ended")
    if problem := why_unsound(spec.args):  # A framework may add what its own arguments did not show.
        sample.stop(problem)
    return _SampledRequest(sample, placing.enclosing_model_call(parent) or sample.call, spec, messages)


class _SampledRequest(EnclosedCall):
    def __init__(self, sample: Sample, outer: Call, spec: specs.Model, messages: Messages) -> None:
        super().__init__(outer, spec, messages)
        self._sample, self.reads_tools = sample, False

    def run(self, attempt: Attempt, mode: Mode) -> Flow[Outcome]:
        outcome = yield from super().run(attempt, mode)
        if self.call.pending and self._sample.is_of_a_function:
            self._sample.open_requests.add(self)
        return outcome

    def end(self, error: BaseException | None = None) -> None:
        self._sample.open_requests.discard(self)
        super().end(error)

    def receive(self, reply: Json) -> None:
        super().receive(reply)
        sample = self._sample
        if not sample.is_of_a_function or self.call.error is not None:
            return
        sample.heard = reply
        for name in {request.name for request in self.messages.requests(reply)}:
            if not self._guard(name):
                self.end()
                why = f"nothing could keep {sample.call.name} from running {name}, so it was not given the reply"
                sample.stop(f"{why}; {HOW_TO_REACH}", reply)

    def _guard(self, name: str) -> bool:
        """Whether a call of that tool would be seen, and so stopped."""
        if name in catalog.tools and not isinstance(catalog.tools[name], OfferedTool):
            return True
        offer = next((each for each in offered_tools(self.call.args) if each[0] == name), None)
        if offer is None:
            return False
        run, binding = self._sample.call.run_record, binding_for(*offer)
        functions = binding.attach(self, _stop_in_a_sample)
        run.on_end += [functools.partial(stand_ins.detach, each, self) for each in functions]
        return bool(functions) and not binding.is_doubted and run.frame.ended is None


def _stop_in_a_sample(session: Host, function: BoundFunction, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    if sample := sample_around(current_call.get()):
        sample.stop_at_tool(function.name, kwargs)
