"""One attempt at a model request: inside the program's own hooks, and outside the request's timeout."""

import contextlib
import copy
import functools
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any, Self

from pydantic_ai import ModelRequestNode, RunContext, UserError
from pydantic_ai.messages import InstructionPart, ModelMessage, ModelRequest, ModelResponse, TextPart, UserPromptPart
from pydantic_ai.models import Model, ModelRequestContext, ModelRequestParameters, infer_model
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.usage import RunUsage

from agent_hook import kit
from agent_hook.adapters.pydantic_ai.adapter import ADAPTER
from agent_hook.adapters.pydantic_ai.answers import ERRORS, describe_reply, revive_reply, show_reply
from agent_hook.adapters.pydantic_ai.function_tools import declare_offered_tools
from agent_hook.adapters.pydantic_ai.tool_effects import charge
from agent_hook.adapters.pydantic_ai.watched_run import WatchedRun, run_of
from agent_hook.kit.values import Json, build

_TOOL_FIELDS = ("name", "description", "parameters_json_schema")
_ARGUMENTS = kit.Fields(instructions=str | None, messages=list[ModelMessage], tools=list[Any], settings=dict[str, Any])


@ADAPTER.patch("pydantic_ai._agent_graph", "model_request", without="show or hold its model calls")
def _requesting(original: Any) -> Any:
    async def model_request(model: Model, *rest: Any, **options: Any) -> Any:
        request = kit.shielded(Request.prepare)(model, options)
        if request is None:
            return await original(model, *rest, **options)
        request.send_apart = functools.partial(original, **options | {"on_progress": lambda _: None})
        try:
            reply = await request.call.acall(
                lambda _: original(model, *rest, **options | {"request_context": request.to_send()})
            )
        finally:
            request.run.request = None
            request.call.let_go()
        charge(request.context, RunUsage(requests=1), reply.usage)
        return reply

    return model_request


@ADAPTER.patch(
    ModelRequestNode, "_check_counted_tokens", without="keep a replay from counting tokens online", still_holds=True
)
def _counting(original: Any) -> Any:
    """`count_tokens_before_request` asks the provider. The limits are still checked after each reply."""

    async def check_counted_tokens(self: object, ctx: Any, *rest: Any, **options: Any) -> None:
        if (run := run_of(ctx.state)) is None or not run.handle.is_in_replay:
            await original(self, ctx, *rest, **options)

    return check_counted_tokens


class Request:
    call: kit.Handle
    send_apart: Callable[..., Awaitable[ModelResponse]]
    """Takes a model and a `request_context`, and tells the run nothing."""
    is_answered = False
    """Whether a replay has found this request's answer."""

    def __init__(self, run: WatchedRun, context: RunContext[Any], original: ModelRequestContext) -> None:
        self.run = run
        self.context = context
        self._original = original

    @classmethod
    def prepare(cls, model: Model, options: dict[str, Any]) -> Self | None:
        if (run := run_of(options["run_context"])) is None:
            return None
        declare_offered_tools(run)
        request = cls(run, options["run_context"], options["request_context"])
        if (call := kit.prepare(request.describe(model), run.step or run.handle)) is None:
            return None
        request.call, run.request = call, request
        return request

    def describe(self, model: Model) -> kit.Model:
        parameters = self._original.model_request_parameters
        args = {
            "instructions": InstructionPart.join(parameters.instruction_parts or []),
            "messages": list(self._original.messages),
            "tools": [_shown(tool) for tool in parameters.declared_tool_defs.values()],
            "settings": dict(self._original.model_settings or {}),
        }
        if wanted := _response_format(parameters):
            args["response_format"] = wanted
        return kit.Model(
            model.model_name,
            args,
            schema=_ARGUMENTS,
            check=self._check,
            returns=ModelResponse,
            result=kit.Codec(dump=show_reply, from_json=self._made_up, keep=describe_reply, restore=revive_reply),
            errors=ERRORS,
            effects=kit.Effects(self.save, self.restore),
            sampler=functools.partial(self._asking, model),
        )

    def _asking(self, model: Model, args: dict[str, Any], name: str | None) -> kit.Asking:
        request = copy.copy(self.to_send())
        request.model = model if name is None else _named(model, name)
        return kit.Asking(functools.partial(self.send_apart, request.model, request_context=request))

    @property
    def is_unsent(self) -> bool:
        return self.call.is_pending

    @property
    def is_output(self) -> bool:
        """Whether the program takes the run's output straight from this call's stream."""
        return False

    def save(self, error: BaseException | None) -> kit.Kept:
        return {}

    def restore(self, kept: kit.Kept) -> None:
        self.is_answered = True

    def _check(self, edited: dict[str, Any]) -> None:
        if edited.get("response_format") != self.call.args.get("response_format"):
            raise kit.Refused("the agent's output_type decides that, and checks the reply against it")
        offered = self._original.model_request_parameters.declared_tool_defs
        for tool in edited["tools"]:
            if not isinstance(tool, dict) or tool.keys() != set(_TOOL_FIELDS) or tool["name"] not in offered:
                raise kit.Refused(
                    "a tool can be taken out, or its description or schema changed, but not added or renamed"
                )
        if not _instructions_in(edited["messages"]) <= _instructions_in(self.call.args["messages"]):
            raise kit.Refused("a message only keeps a note of the instructions; set args.instructions changes them")

    def _made_up(self, value: Json) -> ModelResponse:
        """Text stands for a reply that says it."""
        reply: ModelResponse = (
            ModelResponse([TextPart(value)]) if isinstance(value, str) else build(value, ModelResponse, ("result",))
        )
        if isinstance(self.call.result, ModelResponse):  # What the replaced reply cost was still spent.
            return replace(self.call.result, parts=reply.parts, finish_reason=reply.finish_reason)
        return replace(reply, model_name=reply.model_name or self.call.name)

    def add_user_message(self, text: str, history: list[ModelMessage]) -> None:
        """Adds it to this very request, and to the history that the request was built from."""
        *earlier, last = self.call.args["messages"]
        if not isinstance(last, ModelRequest) or not isinstance(history[-1], ModelRequest):
            raise kit.Refused("this request continues a suspended reply, and takes no message")
        part = UserPromptPart(text)
        messages = [*earlier, replace(last, parts=[*last.parts, part])]
        history[-1].parts = [*history[-1].parts, part]
        self.call.change_args(messages=messages)

    def to_send(self) -> ModelRequestContext:
        if not self.call.args_edited:
            return self._original
        args, parameters = self.call.args, self._original.model_request_parameters
        kept = {tool["name"]: tool for tool in args["tools"]}
        removed = parameters.declared_tool_defs.keys() - kept.keys()

        def edited(tools: list[ToolDefinition]) -> list[ToolDefinition]:
            return [replace(tool, **kept.get(tool.name, {})) for tool in tools if tool.name not in removed]

        changes: dict[str, Any] = {
            "function_tools": edited(parameters.function_tools),
            "output_tools": edited(parameters.output_tools),
        }
        if args["instructions"] != InstructionPart.join(parameters.instruction_parts or []):
            changes["instruction_parts"] = [InstructionPart(args["instructions"] or "")]
        request = copy.copy(self._original)
        request.messages, request.model_settings = list(args["messages"]), args["settings"] or None
        request.model_request_parameters = replace(parameters, **changes)
        return request


def _named(model: Model, name: str) -> Model:
    """A model of the same class and provider, so that it has the program's address and key; else `PROVIDER:NAME`."""
    maker: Any = type(model)
    try:
        with contextlib.suppress(UserError):
            if ":" in name:
                return infer_model(name)
        made: Model = maker(name, provider=model.provider, settings=model.settings)
    except (TypeError, ValueError, ImportError, UserError) as error:
        raise kit.Refused(f"cannot make the model {name} like this {maker.__name__}; try PROVIDER:{name}") from error
    return made


def _response_format(parameters: ModelRequestParameters) -> dict[str, Any] | None:
    """Describes what a reply that calls no tool must be, or returns None if any text will do."""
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
