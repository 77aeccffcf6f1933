"""`generate_messages` of every generator: the loop's requests, and those of summaries, judges and the program."""

import contextlib
import inspect
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from dreadnode.generators.generator.base import GeneratedMessage, GenerateParams, Generator
from dreadnode.generators.message import Message

from agent_hook import kit
from agent_hook.adapters.dreadnode.adapter import ADAPTER
from agent_hook.adapters.dreadnode.messages import (
    Shown,
    complete_reply,
    make_messages,
    make_reply,
    refusing_invalid,
    require_keys,
    show_message,
    show_reply,
)
from agent_hook.adapters.dreadnode.watched_run import CONTROL_FLOW, run_around
from agent_hook.kit.values import Json, is_whole, keep, loaded_subclasses, restore, revive, safe_text

Conversations = Sequence[Sequence[Message]]
Replies = Sequence[GeneratedMessage | BaseException]
Send = Callable[[Conversations, Sequence[GenerateParams]], Awaitable[Replies]]

_WITHOUT = "show or hold its generations"
_BATCH = dict.fromkeys(("set args", "set result", "return"), "a batch of requests is sent and answered whole")


def _generating(original: Any) -> Any:
    async def generate_messages(self: Generator, *args: Any, **options: Any) -> Any:
        rest = dict(options)
        given = [*args, *(rest.pop(name) for name in ("messages", "params")[len(args) :] if name in rest)]
        generation = _Generation(*given[:2]) if len(given) >= 2 else None
        if generation is None or (call := kit.prepare(lambda: generation.describe(self.model))) is None:
            return await original(self, *args, **options)
        try:
            return await generation.make(call, lambda *request: original(self, *request, *given[2:], **rest))
        finally:
            call.let_go()

    return generate_messages


class _Generation:
    """Several conversations in one request stay one call, because a local model works through a batch at once."""

    def __init__(self, conversations: Conversations, params: Sequence[GenerateParams]) -> None:
        self._conversations = conversations
        self._params = params
        self._returned: Replies = []
        """What the generator returned. It may put its exception into this list, or raise it."""
        self._returns_error = False
        """Whether the recorded generator returned its exception."""

    @property
    def _is_batch(self) -> bool:
        return not len(self._conversations) == len(self._params) == 1

    def describe(self, model: str) -> kit.Model:
        requests = [_show_request(*each) for each in zip(self._conversations, self._params, strict=False)]
        if self._is_batch:
            return kit.Model(
                model,
                {"requests": requests},
                refuses=_BATCH,
                result=kit.Codec(dump=_show_batch, keep=_keep_batch, restore=_revive_batch),
                usage=lambda replies: _usage(replies, model),
                control_flow=CONTROL_FLOW,
            )
        codec = kit.Codec(
            dump=lambda reply: show_reply(reply) if isinstance(reply, GeneratedMessage) else None,
            load=self._edited_reply,
            from_json=lambda value: self._edited_reply(complete_reply(value, self._call.result)),
            keep=lambda reply, captured: {"unseen": _keep_unseen(reply, captured)},
            restore=lambda result, kept: _revive_reply(revive(result, kept.get("types"), ("result",)), kept["unseen"]),
        )
        return kit.Model(
            model,
            requests[0],
            schema=kit.Fields(messages=Any, tools=Any, params=Any),
            check=self._edited_request,
            result=codec,
            usage=lambda reply: _usage([reply], model),
            control_flow=CONTROL_FLOW,
            effects=kit.Effects(self._save, self._restore),
            play=self._play,
        )

    async def make(self, call: kit.Handle, send: Send) -> Replies:
        self._call, run = call, run_around(call)
        if self._is_batch:
            return await call.acall(lambda _: send(self._conversations, self._params))
        if run is not None and run.is_asking and call.parent == run.step:
            run.request, run.has_asked = call, True

        async def ask(args: Shown) -> GeneratedMessage | None:
            request = self._edited_request(args) if call.args_edited else (self._conversations, self._params)
            self._returned, began = [], time.monotonic()
            try:
                self._returned = await send(*request)
            finally:
                if run is not None:
                    run.held_seconds -= time.monotonic() - began  # The generator's own time is no hold.
            if len(self._returned) and isinstance(self._returned[0], BaseException):
                raise self._returned[0]
            return self._returned[0] if len(self._returned) else None

        try:
            with run.counting_as_held() if run else contextlib.nullcontext():
                reply = await call.acall(ask)
        except BaseException as error:
            if not self._has_returned(error):
                raise
            return [error]
        return self._returned if reply is None or self._has_returned(reply) else [reply]

    def _has_returned(self, outcome: object) -> bool:
        return any(each is outcome for each in self._returned)

    def _edited_request(self, args: Shown) -> tuple[Conversations, Sequence[GenerateParams]]:
        messages = make_messages(args["messages"], self._conversations[0], ("args", "messages"))
        known = [name for name in GenerateParams.model_fields if name != "tools"]
        require_keys(args["params"], known, ("args", "params"))
        had_tools = getattr(self._params[0], "tools", None) is not None
        tools = {"tools": args["tools"]} if args["tools"] or had_tools else {}
        with refusing_invalid(("args", "params")):
            return [messages], [GenerateParams(**args["params"], **tools)]

    def _edited_reply(self, shown: Shown) -> GeneratedMessage:
        earlier = self._call.result
        return make_reply(shown, earlier.message.metadata if isinstance(earlier, GeneratedMessage) else None)

    def _save(self, error: BaseException | None) -> kit.Kept:
        return {"is_returned": True} if isinstance(error, Exception) and self._has_returned(error) else {}

    def _restore(self, kept: kit.Kept) -> None:
        self._returns_error = "is_returned" in kept

    def _play(self, answer: kit.Answer) -> Any:
        if answer.error is not None:
            self._returned = [answer.error] if self._returns_error else []
            raise answer.error
        return answer.result


def _show_request(messages: Sequence[Message], params: GenerateParams | None) -> Shown:
    settings = params.model_dump(exclude_none=True) if params is not None else {}
    tools = settings.pop("tools", [])
    return {"messages": [show_message(each) for each in messages], "tools": tools, "params": settings}


def _usage(replies: Sequence[Any], model: str) -> kit.Usage | None:
    """Unlike Anthropic's own, dreadnode's `input_tokens` includes what was cached."""
    used = [reply.usage for reply in replies if getattr(reply, "usage", None) is not None]
    if not used:
        return None
    return kit.Usage(
        input_tokens=sum(each.input_tokens for each in used),
        output_tokens=sum(each.output_tokens for each in used),
        cache_read_tokens=sum(each.cache_read_input_tokens for each in used) or None,
        cache_write_tokens=sum(each.cache_creation_input_tokens for each in used) or None,
        model=safe_text(model),
    )


def _keep_unseen(reply: GeneratedMessage, captured: Json) -> Json:
    # The raw text would give away what the captured arguments redact.
    texts = [asked.arguments for asked in reply.message.tool_calls or ()] if is_whole(captured) else []
    return keep({"arguments": texts, "metadata": reply.message.metadata, "no_calls": reply.message.tool_calls == []})


def _revive_reply(shown: Shown, kept: Json) -> GeneratedMessage:
    unseen = restore(kept, "result")
    reply = make_reply(shown | ({"tool_calls": []} if unseen["no_calls"] else {}), unseen["metadata"])
    for asked, text in zip(reply.message.tool_calls or (), unseen["arguments"], strict=False):
        asked.function.arguments = text
    return reply


def _show_batch(replies: Replies) -> list[Shown | BaseException]:
    return [each if isinstance(each, BaseException) else show_reply(each) for each in replies]


def _keep_batch(replies: Replies, captured: Json) -> kit.Kept:
    pairs = zip(replies, captured, strict=True)
    return {"unseen": [None if isinstance(each, BaseException) else _keep_unseen(each, shown) for each, shown in pairs]}


def _revive_batch(result: Json, kept: kit.Kept) -> Replies:
    pairs = zip(revive(result, kept.get("types"), ("result",)), kept["unseen"], strict=True)
    return [_revive_reply(each, unseen) if unseen else each for each, unseen in pairs]


@kit.shielded
def _cover(cls: type[Generator]) -> None:
    method = inspect.getattr_static(cls, "generate_messages")
    bases = (base for base in cls.__mro__[1:] if issubclass(base, Generator))
    if inspect.isfunction(method) and not any(vars(base).get("generate_messages") is method for base in bases):
        ADAPTER.patch(cls, "generate_messages", without=_WITHOUT)(_generating)


def _cover_new_subclass(cls: type[Generator], /, **options: Any) -> None:
    super(Generator, cls).__pydantic_init_subclass__(**options)
    _cover(cls)


if ADAPTER.require(Generator, "generate_messages", without=_WITHOUT, loses=("generations", "replay", "say")):
    for _subclass in loaded_subclasses(Generator):
        _cover(_subclass)
    Generator.__pydantic_init_subclass__ = classmethod(_cover_new_subclass)
