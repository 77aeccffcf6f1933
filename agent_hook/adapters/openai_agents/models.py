"""Model calls, plain and streamed. One call covers all of the SDK's own retries."""

import asyncio
import contextlib
import functools
from collections.abc import AsyncGenerator, Awaitable, Callable
from typing import Any

from agents.exceptions import ModelBehaviorError
from agents.items import ModelResponse, TResponseStreamEvent
from agents.run_internal import run_loop

from agent_hook import kit
from agent_hook.adapters.openai_agents import replies, requests
from agent_hook.adapters.openai_agents.adapter import adapter
from agent_hook.adapters.openai_agents.replies import Reply
from agent_hook.adapters.openai_agents.run import AgentsRun, current_run
from agent_hook.kit import values

_Events = AsyncGenerator[TResponseStreamEvent, None]
_Respond = Callable[..., Awaitable[ModelResponse]]
_WITHOUT = "see model calls, or `say`"
_SERVER_KEEPS = "the server keeps this conversation, and does not learn of a reply that is edited or made up"
_FAILED_STREAM = ("response.failed", "response.incomplete", "response.error", "error")
_RETRIES = "failed_retry_attempts_out"


class _ModelCall:
    def __init__(self, run: AgentsRun, request: requests.Request, options: dict[str, Any]) -> None:
        self._run = run
        self._request = request
        self._options = options
        self._said_before = self._heard = len(run.said)
        self._response: ModelResponse | None = None
        """What the model answered, now or in the recording, to a request that is not streamed."""
        self._reply: Reply | None = None
        self._usage: object = {"input_tokens": 0, "output_tokens": 0}
        self._last_event: str | None = None

    def describe(self) -> kit.Model:
        request = self._request
        is_on_server = self._options.get("previous_response_id") or self._options.get("conversation_id")
        return kit.Model(
            request.model_name,
            request.args | {"messages": request.args["messages"] + _as_messages(self._run.said)},
            owner=self,
            schema=requests.argument_types,
            check=request.check,
            returns=Reply,
            warning=_SERVER_KEEPS if is_on_server else None,
            result=kit.Codec(from_json=replies.read_reply, from_script=replies.read_scripted),
            chunks=kit.Chunks(
                text=replies.text_of,
                join=replies.join,
                split=replies.as_events,
                amend=replies.with_output,
                holds_back=self._holds_back,
            ),
            usage=lambda _: values.read_usage({"usage": values.capture(self._usage), "model": request.model_name}),
            effects=kit.Effects(self._keep, self._restore),
            sampler=_refuse_samples if is_on_server else self._asking,
        )

    def _asking(self, args: dict[str, Any], name: str | None) -> kit.Asking:
        is_streamed = "get_stream" in self._options
        messages = [*args["messages"], *_as_messages(self._run.said[self._said_before :])]
        method = "stream_response" if is_streamed else "get_response"
        send = self._request.apart(method, args | {"messages": messages}, name)

        async def ask() -> kit.Answer:
            response = replies.last_response([event async for event in send()]) if is_streamed else await send()
            if response is None:
                raise ModelBehaviorError("the stream ended without a whole reply")
            used = {"usage": values.capture(response.usage), "model": name or self._request.model_name}
            return kit.Answer(Reply(output=response.output), usage=values.read_usage(used))

        return kit.Asking(ask)

    def _sender(self, call: kit.Handle, method: str) -> Callable[[], object]:
        said = self._run.said
        self._heard, self._response, self._usage = len(said), None, None
        if not (call.args_edited or said):
            return self._request.send
        messages = [*call.args["messages"], *_as_messages(said[self._said_before :])]
        return functools.partial(self._request.send_with, method, call.args | {"messages": messages})

    async def response(self, call: kit.Handle, original: _Respond) -> ModelResponse:
        async def attempt(_: object) -> Reply:
            response = await original(**self._options | {"get_response": self._sender(call, "get_response")})
            self._response, self._usage, self._reply = response, response.usage, Reply(output=response.output)
            return self._reply

        call.spec.play = functools.partial(self._play_whole, call)
        reply = await call.acall(attempt)
        self._run.heard = self._heard
        return self._response if self._response and reply is self._reply else replies.as_response(reply, self._response)

    async def events(self, call: kit.Handle, original: Callable[..., _Events]) -> _Events:
        def attempt(_: object) -> _Events:
            return self._watched(
                call, original(**self._options | {"get_stream": self._sender(call, "stream_response")})
            )

        call.spec.play = lambda answer: self._watched(call, _play_events(answer))
        async with contextlib.aclosing(call.astream(attempt)) as events:
            async for event in events:
                yield event
        self._run.heard = self._heard

    async def _watched(self, call: kit.Handle, source: _Events) -> _Events:
        try:
            async with contextlib.aclosing(source):
                async for event in source:
                    self._last_event = getattr(event, "type", None)
                    if (response := replies.completed_response(event)) is not None:
                        self._usage = response.usage or self._usage
                    yield event
        except GeneratorExit:
            # The SDK raises at such an event, and all that arrives here is the closing of the stream.
            if self._last_event in _FAILED_STREAM:
                call.end(ModelBehaviorError(f"the stream ended with {self._last_event}"))
            raise

    def _holds_back(self, event: TResponseStreamEvent) -> bool:
        """The SDK acts only on the event that completes a stream, so that one can wait for an edit."""
        run = self._run.handle
        return replies.completed_response(event) is not None and (run.may_hold() or run.is_in_replay)

    def _keep(self, error: BaseException | None) -> kit.Kept:
        kept = kit.Kept()
        if error is None and self._response is not None:
            fields = vars(self._response).items()
            kept["response"] = values.keep({k: v for k, v in fields if k != "output" and v not in (None, (), {})})
        if error is None and self._heard > self._said_before:
            kept["heard"] = self._heard
        if self._last_event and (retries := sum(self._options.get(_RETRIES) or ())):
            kept["retries"] = retries
        return kept

    def _restore(self, kept: kit.Kept) -> None:
        self._heard = kept.get("heard", self._heard)
        self._options.get(_RETRIES, [])[:] = [kept.get("retries", 0)]
        if "response" in kept:
            self._response = replies.as_response(Reply(output=[]), None)
            vars(self._response).update(values.restore(kept["response"], "response"))

    async def _play_whole(self, call: kit.Handle, answer: kit.Answer) -> Reply | None:
        """A reply that was recorded as a stream also answers a request that is not streamed."""
        if answer.error is not None:
            raise answer.error
        if answer.chunks is None or answer.was_left_early:
            return answer.result  # type: ignore[no-any-return]
        if (last := replies.last_response(answer.chunks)) is None:
            await call.lacks(problem := f"the recorded stream of {call.name} ended without a whole reply")
            raise ModelBehaviorError(problem)
        self._response = replies.read_response(last)
        return Reply(output=last.output)


def _refuse_samples(args: dict[str, Any], name: str | None) -> kit.Asking:
    raise kit.Refused("the server keeps this conversation, and the SDK could not go on from a sample; `retry` works")


async def _play_events(answer: kit.Answer) -> _Events:
    for event in answer.chunks or ():
        await asyncio.sleep(0)  # The program reads each event as it comes, and may act on it.
        yield event
    if answer.error is not None:
        raise answer.error


def _as_messages(texts: list[str]) -> list[dict[str, str]]:
    return [{"role": "user", "content": text} for text in texts]


def _prepare(options: dict[str, Any], sender: str) -> kit.Handle | None:
    def describe() -> kit.Model | None:
        run = current_run()
        if run is None or "messages" not in (request := requests.Request(options[sender])).args:
            return None
        run.declare_tools(request.tools)
        return _ModelCall(run, request, options).describe()

    return kit.prepare(describe)


def _wrap_response(original: _Respond) -> _Respond:
    async def get_response(**options: Any) -> ModelResponse:
        call = _prepare(options, "get_response")
        return await (original(**options) if call is None else _ModelCall.response(call.owner, call, original))

    return get_response


def _wrap_stream(original: Callable[..., _Events]) -> Callable[..., _Events]:
    def stream_response(**options: Any) -> _Events:
        call = _prepare(options, "get_stream")
        return original(**options) if call is None else _ModelCall.events(call.owner, call, original)

    return stream_response


if requests.are_readable_in(run_loop.get_new_response, run_loop.run_single_turn_streamed):
    adapter.patch(run_loop, "get_response_with_retry", without=_WITHOUT, loses=("say",))(_wrap_response)
    adapter.patch(run_loop, "stream_response_with_retry", without=_WITHOUT, loses=("say",))(_wrap_stream)
else:
    adapter.lose("model request that agdbg can read", _WITHOUT, ("say",))
