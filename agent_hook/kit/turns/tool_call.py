"""A tool call that is known only from the messages: it starts with the model's request, and ends with its result."""

import copy
import functools
import json
import traceback
from typing import Any, cast

from agent_hook.api.functions import Function
from agent_hook.capture.schemas import convert
from agent_hook.capture.walk import capture
from agent_hook.control import catalog
from agent_hook.control.stops import Phase
from agent_hook.engine import placing, recording, specs
from agent_hook.engine.calls import Call
from agent_hook.errors import Refused
from agent_hook.kit.remote_tools import RemoteTool
from agent_hook.kit.turns import held
from agent_hook.kit.turns.binding import HOW_TO_REACH, OfferedTool
from agent_hook.kit.turns.messages import ReportedError, ToolRequest, ToolResult, as_text, offered_tools
from agent_hook.kit.turns.model_call import ModelCall
from agent_hook.protocol.nesting import nearest
from agent_hook.protocol.values import Json, leaves, untyped

UNPARSED = "unparsed"
"""The one argument of a call whose arguments are not a JSON object."""

_OUT_OF_REACH = "runs in the program's own code"
_BEFORE = {
    "return": f"this tool {_OUT_OF_REACH}, so it cannot be skipped; `abort`, or {HOW_TO_REACH}",
    "raise": f"this tool {_OUT_OF_REACH}, so it cannot be made to fail; `abort`, or {HOW_TO_REACH}",
    "set result": "there is no result yet; `finish` holds where the program sends it to the model",
}
_AFTER = dict.fromkeys(
    ("set args", "retry", "raise"), "this tool has run, in the program's own code; only its result can still change"
)


def list_tools(request: dict[str, Any]) -> None:
    for name, description, schema in offered_tools(request):
        if _declared_elsewhere(name) is None:
            catalog.add_tool(name, OfferedTool(name, description, schema))


def records_itself(name: str, model: ModelCall) -> bool:
    """Whether a decorator or a framework will record the tool where it runs.

    Outside the framework's own calls, a tool of its is only a namesake, and trusting it would miss a breakpoint.
    """
    tool = _declared_elsewhere(name)
    if isinstance(tool, RemoteTool):  # Its name alone does not show that the program will call the server.
        return False
    around = nearest(model.call.parent, lambda each: each.is_from_adapter)
    return isinstance(tool, Function) or (tool is not None and around is not None)


def _declared_elsewhere(name: str) -> catalog.Tool | None:
    find = catalog.tools.get(name)
    return None if find is None or isinstance(find, OfferedTool) else find()


def arguments_of(request: ToolRequest) -> dict[str, Any]:
    given = request.holder.get(request.key)
    if request.is_free_text:
        return {request.key: given}
    if given is None or given == "":
        return {}
    parsed = _parsed(given) if isinstance(given, str) else copy.deepcopy(given)
    return parsed if isinstance(parsed, dict) else {UNPARSED: as_text(given)}


def _parsed(text: str) -> Json:
    """The object or list that the text spells, or else the text."""
    try:
        return json.loads(text) if text.lstrip()[:1] in ("{", "[") else text
    except (ValueError, RecursionError):
        return text


def values_in(args: dict[str, Any]) -> set[str]:
    """As text, since a program may convert "5" or 5.0 on the way."""
    return {str(leaf).removesuffix(".0") for _, leaf in leaves(untyped(capture(args))) if leaf not in (None, {}, [])}


def _closed(schema: Json) -> Any:
    """With no further properties, so that a misspelt name is refused and not sent along."""
    properties = schema.get("properties") if isinstance(schema, dict) else None
    if not properties or not all(isinstance(part, dict) for part in properties.values()):
        return Any
    return {"additionalProperties": False, **schema}


def _check_arguments(request: ToolRequest, was_unparsed: bool, edited: dict[str, Any]) -> None:
    if was_unparsed and UNPARSED in edited and len(edited) > 1:
        raise Refused("the model's arguments are not a JSON object: replace them whole, with `set args {…}`")
    if request.is_free_text and edited.keys() != {request.key}:
        raise Refused(f"this tool takes only text: `set args.{request.key} TEXT`")


class ToolCall:
    _has_body = False
    is_alternative = False
    """The reply has several choices that ask for tools, and the program will go on with only one of them."""

    def __init__(self, model: ModelCall, request: ToolRequest, fixed: str | None = None) -> None:
        """`fixed` is the reason why the arguments cannot be edited, if there is one."""
        schemas = {name: schema for name, _, schema in offered_tools(held.with_held_tools(model.call.args))}
        args = arguments_of(request)
        self._was_unparsed = args.keys() == {UNPARSED}
        spec = specs.Tool(
            request.name,
            args,
            where=model.call.where,
            schema=_closed(schemas.get(request.name)),
            check=functools.partial(_check_arguments, request, self._was_unparsed),
            refuses=_BEFORE | ({"set args": fixed} if fixed else {}),
            warning=held.warning_for(model.call.args),
            is_observed=True,
        )
        self.call = placing.new_call(spec, model.call.parent or model.call)
        self.request = request
        self._other_tools = schemas.keys() - {request.name}
        self._reported: Json = None

    def takes_as_body(self, call: Call) -> bool:
        if self._has_body or not self.call.pending or call.is_observed or call.name in self._other_tools:
            return False
        around = nearest(call.parent, lambda each: each.kind in ("tool", "run"))
        self._has_body = around is self.call.run_record and (
            call.name == self.call.name or self._gave_arguments_to(call)
        )
        return self._has_body

    def _gave_arguments_to(self, call: Call) -> bool:
        """Under any names, as one object, or as JSON text. Not from inside a function that is the tool itself."""
        if any(frame.f_code.co_name == self.call.name for frame, _ in traceback.walk_stack(None)):
            return False
        given = {name: _parsed(part) if isinstance(part, str) else part for name, part in call.args.items()}
        return values_in(self.call.args) <= values_in(given) | values_in(call.args)

    def mark_rejected_if_invalid(self) -> bool:
        """Arguments that break the schema are turned down before any tool runs, and a replay can let that happen."""
        try:
            convert(self.call.args, self.call.spec.schema, ("args",))
        except Refused:
            cast(specs.Tool, self.call.spec).is_rejected = True
            return True
        return False

    def written_arguments(self) -> Json:
        """In the form that the reply had them."""
        if self.request.is_free_text or (self._was_unparsed and UNPARSED in self.call.args):
            return as_text(*self.call.args.values())
        return self.request.written(self.call.args)

    def answer(self, result: ToolResult) -> Phase | None:
        """Takes the result that the program is about to send, and returns the phase to hold at."""
        self.call.spec.refuses = _AFTER
        content = result.content
        if result.is_error:
            return recording.fail(self.call, ReportedError(as_text(content)))
        self._reported = _parsed(content) if isinstance(content, str) else content
        return recording.succeed(self.call, self._reported)

    @property
    def is_result_edited(self) -> bool:
        return self.call.error is None and self.call.result is not self._reported
