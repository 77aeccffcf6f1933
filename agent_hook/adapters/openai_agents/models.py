"""Model calls, plain and streamed."""

import contextlib
import copy
from collections.abc import AsyncGenerator, Callable, Mapping
from typing import Any

from agents.exceptions import ModelBehaviorError

from agent_hook.adapters.abilities import patch
from agent_hook.adapters.openai_agents import replies
from agent_hook.adapters.openai_agents.replies import Reply
from agent_hook.adapters.openai_agents.requests import FIXED_ARGUMENTS, Request, can_read_requests_of
from agent_hook.adapters.openai_agents.run import AgentsRun, SdkCall, current_run
from agent_hook.adapters.openai_agents.seams import ABILITIES, find
from agent_hook.capture.shapes import is_pydantic_model
from agent_hook.control.stops import Stop
from agent_hook.errors import Refused
from agent_hook.interventions import CallSite
from agent_hook.protocol.events import Usage
from agent_hook.protocol.values import Json, Path
from agent_hook.shield import shielded

_DELIVERED = "the program already has the events of this stream"
_FAILED_STREAM = ("response.failed", "response.incomplete", "response.error", "error")
_END = object()


class _ModelCall(SdkCall):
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
        self.args = _copied(self.args)  # Edits are made in place, and must not reach the run's history.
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
        if (usage := response.usage) is not None:
            self.usage = Usage(input_tokens=usage.input_tokens, output_tokens=usage.output_tokens, model=self.name)

    def settle(self) -> Reply | None:
        """The reply that the user wrote or edited, if there is one."""
        self.run_record.heard = self._said
        return None if self.result is self._real_reply else self.result

    def end(self, error: BaseException | None = None) -> None:
        if error is None and self.real is None:
            self.usage = self.usage or Usage(input_tokens=0, output_tokens=0)  # A made-up reply cost nothing.
        super().end(error)


class _ModelSite(CallSite):
    def new_result(self, value: Json) -> Any:
        return replies.read_reply(value)

    def write(self, path: Path, value: Json) -> None:
        if path == ("result",):
            self.call.set_result(replies.read_reply(value))
        else:
            super().write(path, value)


def _copied(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _copied(member) for key, member in value.items()}
    if isinstance(value, list):
        return [_copied(member) for member in value]
    return copy.deepcopy(value) if is_pydantic_model(type(value)) else value


def install() -> None:
    for turn, sender, wrap, without in (
        ("get_new_response", "get_response_with_retry", _wrap_response, "see model calls, or `say`"),
        ("run_single_turn_streamed", "stream_response_with_retry", _wrap_stream, "see streamed model calls, or `say`"),
    ):
        sdk = find("run_internal.run_loop", turn, sender, without=without, loses=("say",))
        if sdk and can_read_requests_of(getattr(sdk, turn)):
            patch(sdk, sender)(wrap)
        elif sdk:
            ABILITIES.lose(f"request that can be read in {turn}", without, ("say",))


@shielded
def _new_call(options: Mapping[str, Any], sender: str) -> _ModelCall | None:
    run = current_run()
    if run is None or not (request := Request(options[sender])).is_readable:
        return None
    run.declare_tools(request.tools)
    call = _ModelCall(run, request)
    if options.get("previous_response_id") or options.get("conversation_id"):
        call.warn("the server keeps this conversation, and does not learn of a reply that is edited or made up")
    return call


def _wrap_response(original: Any) -> Any:
    async def get_response(**options: Any) -> Any:
        call = _new_call(options, "get_response")
        if call is None:
            return await original(**options)

        async def invoke() -> Reply:
            response = await original(**options | {"get_response": call.sender()})
            return call.receive(response, response)

        await call.run_async(invoke)
        changed = call.settle()
        return call.real if changed is None else replies.as_response(changed, call.real)

    return get_response


def _wrap_stream(original: Any) -> Any:
    def stream_response(**options: Any) -> Any:
        call = _new_call(options, "get_stream")
        if call is None:
            return original(**options)
        return _Stream(call, lambda: original(**options | {"get_stream": call.sender()})).events()

    return stream_response


class _Stream:
    """The SDK acts only on the last event of a stream, so that one can wait for the hold after the call."""

    def __init__(self, call: _ModelCall, start: Callable[[], AsyncGenerator[Any, None]]) -> None:
        self._call = call
        self._start = start
        self._kept_back: list[Any] = []
        self._last_type: str | None = None

    async def events(self) -> AsyncGenerator[Any, None]:
        call = self._call
        call.begin()
        try:
            await self._hold("before")
            while call.pending:
                try:
                    async with contextlib.aclosing(self._relay()) as events:
                        async for event in events:
                            yield event
                except Exception as error:
                    await self._hold(call.fail(error))
                    if call.error is error:
                        for event in self._kept_back:
                            yield event
                        raise
                else:
                    await self._hold(call.succeed(call.result))
        except BaseException as error:
            # The SDK raises on such an event, and all that arrives here is the closing of this generator.
            has_failed = isinstance(error, GeneratorExit) and self._last_type in _FAILED_STREAM
            call.end(ModelBehaviorError(f"the stream ended with {self._last_type}") if has_failed else error)
            raise
        call.end()
        for event in self._ending(call.settle()):
            yield event

    async def _hold(self, phase: str | None) -> None:
        with self._call.inside():
            await self._call.hold_async(phase)

    async def _relay(self) -> AsyncGenerator[Any, None]:
        call, inner, self._kept_back = self._call, self._start(), []
        try:
            while True:
                with call.inside():
                    event = await anext(inner, _END)
                if event is _END:
                    return
                if self._keeps_back(event):
                    self._kept_back.append(event)
                else:
                    call.refuse(_DELIVERED, "set args", "set result", "return", "retry")
                    yield event
        finally:
            with call.inside():
                await inner.aclose()

    @shielded
    def _keeps_back(self, event: Any) -> bool:
        call, self._last_type = self._call, getattr(event, "type", None)
        if self._last_type == "response.output_text.delta":
            call.chunks.add_text(event.delta)
        if self._last_type == "response.completed":
            call.result = call.receive(event, event.response)
            if call.session.gate.is_armed:
                call.chunks.flush()
                call.refusals = {w: why for w, why in call.refusals.items() if w not in ("set result", "return")}
                call.warn("the program already has the deltas; an edit changes only what the SDK does with the reply")
                return True
        return bool(self._kept_back)

    def _ending(self, changed: Reply | None) -> list[Any]:
        if changed is None:
            return self._kept_back
        if not self._kept_back:
            return list(replies.as_events(changed))
        return [replies.as_last_event(changed, self._kept_back[0]), *self._kept_back[1:]]
