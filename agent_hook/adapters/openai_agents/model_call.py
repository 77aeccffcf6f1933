"""One model call: its request and reply as the user sees and edits them, and as a replay brings them back."""

import copy
import dataclasses
from collections.abc import Callable
from typing import Any

import pydantic_core

from agent_hook.adapters.openai_agents import replies
from agent_hook.adapters.openai_agents.replies import Reply
from agent_hook.adapters.openai_agents.requests import FIXED_ARGUMENTS, Request
from agent_hook.adapters.openai_agents.run import AgentsRun, SdkCall
from agent_hook.adapters.openai_agents.transcript import revive_events
from agent_hook.capture.shapes import is_pydantic_model
from agent_hook.capture.walk import capture
from agent_hook.codec.describing import keep
from agent_hook.codec.reviving import restore, revive
from agent_hook.control.stops import Stop
from agent_hook.engine.answer import Answer
from agent_hook.engine.interventions import CallSite
from agent_hook.errors import Refused
from agent_hook.protocol.events import Failure, Usage
from agent_hook.protocol.replies import read_usage
from agent_hook.protocol.values import Json, Path
from agent_hook.shield import shielded


class ModelCall(SdkCall):
    def __init__(self, run: AgentsRun, request: Request) -> None:
        super().__init__(run, "model", request.model_name, request.arguments())
        self.real: Any = None
        """The model's own response, or the event that ends its stream."""
        self._request = request
        self._real_reply: Reply | None = None
        self._said = 0
        self._add_what_was_said()

    def argument_types(self) -> Any:
        return Request.argument_types()

    def result_type(self) -> Any:
        return Reply

    def check_arguments(self, edited: dict[str, Any]) -> None:
        for name in FIXED_ARGUMENTS:
            if edited.get(name) != self.args.get(name):
                raise Refused(f"args.{name} cannot change: the SDK reads the reply by the agent's own {name}")

    def site(self, stop: Stop) -> CallSite:
        self.args = _editable_copy(self.args)  # Edits are made in place, and must not reach the run's history.
        return _ModelSite(self, stop)

    def _add_what_was_said(self) -> None:
        said = self.run_record.said[self._said :]
        self._said += len(said)
        self.args["messages"] += [{"role": "user", "content": text} for text in said]

    def sender(self) -> Callable[[], Any]:
        self._add_what_was_said()
        self.real = None
        return self._request.send_with(self.args) if self.args_edited or self._said else self._request.send

    def receive(self, real: Any, response: Any) -> Reply:
        self.real, self._real_reply = real, Reply(output=response.output)
        self._read_usage(response)
        return self._real_reply

    @shielded
    def _read_usage(self, response: Any) -> None:
        self.usage = read_usage({"usage": capture(response.usage), "model": self.name}) or self.usage

    def settle(self) -> Reply | None:
        """The reply that the user wrote or edited, if there is one."""
        self.run_record.heard = self._said
        return None if self.result is self._real_reply else self.result

    def end(self, error: BaseException | None = None) -> None:
        if error is None and self.real is None:
            self.usage = self.usage or Usage(input_tokens=0, output_tokens=0)  # A made-up reply cost nothing.
        super().end(error)

    def describe_answer(self, error: BaseException | None) -> dict[str, Json]:
        described = super().describe_answer(error)
        if error is None and self.real is not None:
            fields = {field.name: getattr(self.real, field.name) for field in dataclasses.fields(self.real)}
            around = {name: value for name, value in fields.items() if name != "output" and value not in (None, (), {})}
            described["response"] = keep(around)
        return described

    def revive(self, result: Json, described: dict[str, Json], failure: Failure | None) -> Answer:
        if "events" in described:
            return self._revive_whole_stream(result, described, failure)
        answer = super().revive(result, described, failure)
        if "response" in described:
            self.real = replies.as_response(Reply(output=[]), None)
            vars(self.real).update(restore(described["response"], "response"))
        return answer

    def _revive_whole_stream(self, result: Json, described: dict[str, Json], failure: Failure | None) -> Answer:
        if failure is not None:
            if "error" not in described:
                raise Refused("it was recorded as a stream, which the program left before its end")
            return super().revive(result, described, failure)
        revive(result, None, ("result",))  # Names a redacted part by the path that the user sees.
        last = next((each for each in revive_events(described["events"]) if each.type == "response.completed"), None)
        if last is None:
            raise Refused("it was recorded as a stream, which ended without a whole reply")
        self.real = replies.read_response(last.response)
        return Answer(Reply(output=self.real.output))

    def scripted(self, given: Any) -> Answer:
        try:
            return Answer(replies.read_reply(pydantic_core.to_jsonable_python(given)))
        except pydantic_core.PydanticSerializationError as error:
            raise Refused(str(error)) from None


class _ModelSite(CallSite):
    def new_result(self, value: Json) -> Any:
        return replies.read_reply(value)

    def write(self, path: Path, value: Json) -> None:
        if path == ("result",):
            self.call.set_result(replies.read_reply(value))
        else:
            super().write(path, value)


def _editable_copy(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _editable_copy(member) for key, member in value.items()}
    if isinstance(value, list):
        return [_editable_copy(member) for member in value]
    return copy.deepcopy(value) if is_pydantic_model(type(value)) else value
