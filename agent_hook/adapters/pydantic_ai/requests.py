"""One attempt at a model request: inside the program's own hooks, and outside the request's timeout."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pydantic_ai import _agent_graph
from pydantic_ai.messages import (
    InstructionPart,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    TextPart,
    ToolCallPart,
    UserPromptPart,
)
from pydantic_ai.models import Model, ModelRequestContext, ModelRequestParameters
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.usage import RunUsage

from agent_hook.adapters.abilities import patch
from agent_hook.adapters.pydantic_ai.abilities import ABILITIES
from agent_hook.adapters.pydantic_ai.answers import describe_reply, revive_reply
from agent_hook.adapters.pydantic_ai.function_tools import declare_offered_tools
from agent_hook.adapters.pydantic_ai.record import AgentCall, AgentRecord, record_of
from agent_hook.capture.edits import Fields, build
from agent_hook.control.stops import Stop
from agent_hook.engine.answer import Answer
from agent_hook.engine.interventions import CallSite
from agent_hook.errors import Refused
from agent_hook.protocol.events import Failure
from agent_hook.protocol.values import Json
from agent_hook.shield import shielded

_TOOL_FIELDS = ("name", "description", "parameters_json_schema")


def install() -> None:
    node_type = getattr(_agent_graph, "ModelRequestNode", None)
    if ABILITIES.require(
        node_type, "_check_counted_tokens", without="keep a replay from counting tokens online", still_holds=True
    ):
        patch(node_type, "_check_counted_tokens")(_counting)
    if not ABILITIES.require(_agent_graph, "model_request", without="show or hold its model calls"):
        return

    @patch(_agent_graph, "model_request")
    def _(original: Any) -> Any:
        async def model_request(model: Model, *rest: Any, **options: Any) -> Any:
            call = new_call(ModelCall, model, options)
            if call is None:
                return await original(model, *rest, **options)
            try:
                await call.run_async(lambda: original(model, *rest, **options | {"request_context": call.to_send()}))
                return call.reply()
            finally:
                call.record.request = None

        return model_request


def _counting(original: Any) -> Any:
    """`count_tokens_before_request` asks the provider. The limits are still checked after each reply."""

    async def _check_counted_tokens(self: Any, ctx: Any, *rest: Any, **options: Any) -> None:
        record = record_of(ctx.state)
        if record is None or record.apart or record.session.answers is None:
            await original(self, ctx, *rest, **options)

    return _check_counted_tokens


@shielded
def new_call(cls: type["ModelCall"], model: Model, options: dict[str, Any]) -> Any:
    record = record_of(options["run_context"])
    if record is None:
        return None
    declare_offered_tools(record)
    record.request = cls(record, model, options["request_context"])
    return record.request


class ModelCall(AgentCall):
    is_being_revived = False
    """A replay is making the changes that the user made to the state after this call."""

    def __init__(self, record: AgentRecord, model: Model, request: ModelRequestContext) -> None:
        parameters = request.model_request_parameters
        args = {
            "instructions": InstructionPart.join(parameters.instruction_parts or []),
            "messages": list(request.messages),
            "tools": [_shown(tool) for tool in parameters.declared_tool_defs.values()],
            "settings": dict(request.model_settings or {}),
        }
        if wanted := _response_format(parameters):
            args["response_format"] = wanted
        super().__init__(record, "model", model.model_name, args, record.step or record)
        self._request = request
        self._instructions = args["instructions"]
        self._reply: ModelResponse | None = None
        self._unedited: ModelResponse | None = None

    @property
    def is_unsent(self) -> bool:
        return self.pending

    @property
    def is_output(self) -> bool:
        """Whether the program takes the run's output straight from this call's stream."""
        return False

    def argument_types(self) -> Any:
        return Fields(instructions=str | None, messages=list[ModelMessage], tools=list[Any], settings=dict[str, Any])

    def result_type(self) -> Any:
        return ModelResponse

    def site(self, stop: Stop) -> CallSite:
        return _ReplySite(self, stop)

    def check_arguments(self, edited: dict[str, Any]) -> None:
        if edited.get("response_format") != self.args.get("response_format"):
            raise Refused("the agent's output_type decides that, and checks the reply against it")
        offered = self._request.model_request_parameters.declared_tool_defs
        for tool in edited["tools"]:
            if not isinstance(tool, dict) or tool.keys() != set(_TOOL_FIELDS) or tool["name"] not in offered:
                raise Refused("a tool can be taken out, or its description or schema changed, but not added or renamed")
        if not _instructions_in(edited["messages"]) <= _instructions_in(self.args["messages"]):
            raise Refused("a message only keeps a note of the instructions; set args.instructions changes them")
        # The edit is then already made, on copies: the messages themselves belong to the run's history.
        self.args.update(edited)

    def add_user_message(self, text: str, history: list[ModelMessage]) -> None:
        """Into this very request, and into the history that it was built from."""
        *earlier, last = self.args["messages"]
        if not isinstance(last, ModelRequest) or not isinstance(history[-1], ModelRequest):
            raise Refused("this request continues a suspended reply, and takes no message")
        part = UserPromptPart(text)
        self.args["messages"], self.args_edited = [*earlier, replace(last, parts=[*last.parts, part])], True
        history[-1].parts = [*history[-1].parts, part]
        self.captured_args, _ = self.record.capture_args(self)
        self.record.snapshot(self.parent or self.record)  # Not this call's change: a replay repeats the `say` itself.

    def to_send(self) -> ModelRequestContext:
        if not self.args_edited:
            return self._request
        parameters = self._request.model_request_parameters
        kept = {tool["name"]: tool for tool in self.args["tools"]}

        def edited(tools: list[ToolDefinition]) -> list[ToolDefinition]:
            removed = parameters.declared_tool_defs.keys() - kept.keys()
            return [replace(tool, **kept.get(tool.name, {})) for tool in tools if tool.name not in removed]

        changes: dict[str, Any] = {
            "function_tools": edited(parameters.function_tools),
            "output_tools": edited(parameters.output_tools),
        }
        if self.args["instructions"] != self._instructions:
            changes["instruction_parts"] = [InstructionPart(self.args["instructions"] or "")]
        request = copy.copy(self._request)
        request.messages, request.model_settings = list(self.args["messages"]), self.args["settings"] or None
        request.model_request_parameters = replace(parameters, **changes)
        return request

    def succeed(self, result: Any) -> str:
        self._reply, self._unedited = result, _with_readable_arguments(result) or result
        return super().succeed(self._unedited)

    def reply(self) -> ModelResponse:
        """The model's own object, unless the user changed or replaced it."""
        reply: ModelResponse = self._reply if self._reply and self.result is self._unedited else self.result
        return reply

    @shielded
    def end(self, error: BaseException | None = None) -> None:
        if self.frame.ended is None and isinstance(self.result, ModelResponse):
            self.record.charge(RunUsage(requests=1), self.reply().usage)
        super().end(error)

    def describe_answer(self, error: BaseException | None) -> dict[str, Json]:
        if error is not None:
            return super().describe_answer(error)
        return describe_reply(self.reply(), self.result, self.captured_result)

    def revive(self, result: Json, described: dict[str, Json], failure: Failure | None) -> Answer:
        self.is_being_revived = True
        return super().revive(result, described, failure) if failure else Answer(revive_reply(result, described))

    def begin(self) -> None:
        self.is_being_revived = False
        super().begin()

    async def conclude(self) -> None:
        """Ends a streamed call whose reply is complete. One that is not streamed ends by itself."""


class _ReplySite(CallSite):
    def new_result(self, value: Json) -> Any:
        """Text stands for a reply that says it."""
        reply: ModelResponse = (
            ModelResponse([TextPart(value)]) if isinstance(value, str) else build(value, ModelResponse, ("result",))
        )
        if isinstance(self.call.result, ModelResponse):  # What the replaced reply cost was still spent.
            return replace(self.call.result, parts=reply.parts, finish_reason=reply.finish_reason)
        return replace(reply, model_name=reply.model_name or self.call.name)


def _response_format(parameters: ModelRequestParameters) -> dict[str, Any] | None:
    """What a reply that calls no tool must be. None if any text will do."""
    schemas = [tool.parameters_json_schema for tool in parameters.output_tools]
    if parameters.output_mode == "tool" and not parameters.allow_text_output and schemas:
        schema = schemas[0] if len(schemas) == 1 else {"type": "object"}
    elif parameters.output_mode in ("auto", "native", "prompted") and parameters.output_object is not None:
        schema = parameters.output_object.json_schema
    else:
        return None
    return {"type": "json_schema", "schema": schema, "mode": parameters.output_mode}


def _shown(tool: ToolDefinition) -> dict[str, Any]:
    return {field: getattr(tool, field) for field in _TOOL_FIELDS}


def _instructions_in(messages: list[ModelMessage]) -> set[str | None]:
    return {None, *(message.instructions for message in messages if isinstance(message, ModelRequest))}


@shielded
def _with_readable_arguments(reply: ModelResponse) -> ModelResponse:
    """Most providers give a tool's arguments as JSON text, which no path reaches into."""
    given: Sequence[Any] = reply.parts
    parts = [replace(part, args=read_arguments(part)) if type(part) is ToolCallPart else part for part in given]
    return replace(reply, parts=parts)


def read_arguments(call: ToolCallPart) -> dict[str, Any] | str:
    """The raw text, when it is not a JSON object."""
    try:
        return call.args_as_dict(raise_if_invalid=True)
    except (ValueError, AssertionError):
        return str(call.args)
