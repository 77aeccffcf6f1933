"""Tool calls, as a middleware around the program's own middleware and the tool."""

import contextlib
import inspect
import json
import operator
import weakref
from collections.abc import AsyncGenerator
from typing import Any

from strands.interrupt import Interrupt, InterruptException
from strands.middleware import ToolResultEvent

from agent_hook import kit
from agent_hook.kit.values import keep, restore


class ToolError(Exception):
    """A tool's result whose status is `error`."""


class _Attempt:
    """The owner of a tool call. Strands turns a tool's error or interrupt into an event, which is kept here."""

    def __init__(self, context: Any) -> None:
        self.context = context
        self.last: Any = None
        self.shown: Any = None
        self.failure: Exception | None = None
        self.interrupts: list[Interrupt] = []
        self._request_state_before = dict(self._request_state)
        self._messages_before = list(context.agent.messages)
        self._has_told_progress = False

    @property
    def _request_state(self) -> dict[str, Any]:
        """A tool ends the agent's loop by setting `stop_event_loop` here."""
        state: dict[str, Any] = self.context.invocation_state.get("request_state", {})
        return state

    async def run(self, proceed: Any, args: dict[str, Any] | None) -> AsyncGenerator[Any, None]:
        """Yields the tool's progress, and keeps its last event."""
        context = self.context
        self.last, self.failure, self.interrupts = None, None, []
        events = proceed(context if args is None else context.replace(tool_use={**context.tool_use, "input": args}))
        try:
            async with contextlib.aclosing(events):
                async for event in events:
                    if isinstance(event, ToolResultEvent):
                        self._take_result(event)
                    elif "tool_interrupt_event" in event:
                        self.last, self.interrupts = event, event.interrupts
                        self.failure = InterruptException(event.interrupts[0])
                    else:
                        self._has_told_progress = True
                        yield event
        except Exception as error:
            self.failure = error
            self.interrupts = [error.interrupt] if isinstance(error, InterruptException) else []

    def _take_result(self, event: Any) -> None:
        self.last, result = event, event.tool_result
        match result.get("content"):
            case [{"text": str(text)}]:
                self.shown = text
            case blocks:
                self.shown = {"status": result.get("status"), "content": blocks}
        if result.get("status") == "error":
            self.failure = event.exception or ToolError(self.shown)

    def event_for(self, value: Any) -> Any:
        """By the rule that Strands has for what a function returns."""
        if self.failure is None and self.last is not None and value is self.shown:
            return self.last
        if not (isinstance(value, dict) and {"status", "content"} <= value.keys()):
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
            value = {"status": "success", "content": [{"text": text}]}
        return ToolResultEvent({**value, "toolUseId": self.context.tool_use["toolUseId"]})

    def save(self, error: BaseException | None) -> kit.Kept:
        before, kept = self._request_state_before, {}
        if written := {key: new for key, new in self._request_state.items() if before.get(key, before) is not new}:
            kept["request_state"] = keep(written)
        now, earlier = self.context.agent.messages, self._messages_before
        has_edited = len(now) != len(earlier) or any(map(operator.is_not, now, earlier))
        if lost := ["its progress"] * self._has_told_progress + ["its changes to agent.messages"] * has_edited:
            kept["lost"] = f"a replay leaves out {' and '.join(lost)}"
        if error is not None and error is self.failure:
            if self.interrupts:
                kept["interrupt"] = keep(self.interrupts[0].to_dict())
            elif self.last is not None:
                kept["content"] = keep(self.last.tool_result["content"])
        return kept

    def restore(self, kept: kit.Kept) -> None:
        self.last, self.interrupts = None, []
        if "request_state" in kept:
            self._request_state.update(restore(kept["request_state"], "request_state"))
        if "interrupt" in kept:
            self.interrupts = [Interrupt(**restore(kept["interrupt"], "interrupt"))]
        if "content" in kept:
            self.last = self.event_for({"status": "error", "content": restore(kept["content"], "content")})

    def take(self, answer: kit.Answer) -> None:
        self.shown = answer.result
        self.failure = InterruptException(self.interrupts[0]) if self.interrupts else answer.error
        if self.last is not None:
            self.last = ToolResultEvent(self.last.tool_result, exception=answer.error)


async def execute(context: Any, proceed: Any) -> AsyncGenerator[Any, None]:
    """It takes the call through its stop points itself, because a tool's progress must pass on as it comes."""
    call = kit.prepare(lambda: _describe(context))
    if call is None:
        async for event in proceed(context):
            yield event
        return
    attempt: _Attempt = call.owner
    try:
        call.begin()
        call.allow("retry")
        await call.before()
        while call.is_pending:
            if (answer := call.take_answer()) is not None:
                attempt.take(answer)
                if answer.was_left_early:
                    await call.lacks(f"the recording has run dry: tool {call.name} never finished in it")
            else:
                async with contextlib.aclosing(attempt.run(proceed, call.args if call.args_edited else None)) as events:
                    while True:
                        with call.inside():
                            event = await anext(events, None)
                        if event is None:
                            break
                        yield event
            await (call.after(attempt.shown) if attempt.failure is None else call.failed(attempt.failure))
    except BaseException as error:
        call.end(error)
        raise
    failure, result = call.error, call.result
    call.end(failure)
    if failure is not None and attempt.last is None:
        raise failure
    yield attempt.event_for(result) if failure is None else attempt.last


def _describe(context: Any) -> kit.Tool | None:
    tool, args = context.tool, context.tool_use.get("input")
    if tool is None:  # The model made the name up. The wire shows that call.
        return None
    attempt = _Attempt(context)
    return kit.Tool(
        context.tool_use["name"],
        args if isinstance(args, dict) else {"raw": args},
        owner=attempt,
        function=_function_of(tool),
        schema=lambda: _description_of(tool)[1],
        effects=kit.Effects(attempt.save, attempt.restore),
        control_flow=(InterruptException,),
        is_agent=tool.tool_type == "agent",
    )


def _function_of(tool: Any) -> Any:
    return getattr(tool, "__wrapped__", None)


def _description_of(tool: Any) -> tuple[str, Any]:
    schema = tool.tool_spec["inputSchema"]
    return tool.tool_spec.get("description", ""), {"additionalProperties": False, **schema.get("json", schema)}


def listing(name: str, tool: Any) -> kit.ToolInfo:
    return kit.ToolInfo(name, weakref.ref(tool), _description_of, _call_by_hand)


def _call_by_hand(tool: Any, args: dict[str, Any]) -> Any:
    function = _function_of(tool)
    if function is None or inspect.signature(function).parameters.keys() - _description_of(tool)[1]["properties"]:
        raise kit.Refused(f"{tool.tool_name} needs a running agent")
    return function(**args)
