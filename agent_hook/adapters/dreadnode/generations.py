"""`generate_messages` of every generator: the loop's requests, and those of summaries, judges and the program."""

import inspect
import uuid
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from dreadnode.generators.generator.base import GeneratedMessage, GenerateParams, Generator

from agent_hook.adapters.abilities import patch
from agent_hook.adapters.dreadnode.abilities import ABILITIES
from agent_hook.adapters.dreadnode.messages import (
    Shown,
    make_messages,
    make_reply,
    refusing_invalid,
    require_keys,
    show_message,
    show_reply,
)
from agent_hook.adapters.dreadnode.record import AgentCall
from agent_hook.adapters.framework_call import enclosing_model_call
from agent_hook.capture.edits import Fields, build, edit
from agent_hook.capture.scalars import safe_text
from agent_hook.codec.classes import loaded_subclasses
from agent_hook.codec.describing import keep
from agent_hook.codec.reviving import restore
from agent_hook.control.stops import Stop
from agent_hook.engine.answer import Answer
from agent_hook.engine.calls import Call
from agent_hook.engine.interventions import CallSite
from agent_hook.errors import Refused
from agent_hook.process import switch
from agent_hook.protocol.events import Failure, Usage
from agent_hook.protocol.values import Json, Path, is_whole
from agent_hook.shield import shielded

Send = Callable[[Any, Any], Awaitable[Any]]
_BATCH = dict.fromkeys(("set args", "set result", "return"), "a batch of requests is sent and answered whole")


def install() -> None:
    without = "show or hold its generations"
    if not ABILITIES.require(Generator, "generate_messages", without=without, loses=("generations", "replay", "say")):
        return
    for cls in loaded_subclasses(Generator):
        _cover(cls)

    def on_subclass(cls: Any, /, **options: Any) -> None:
        super(Generator, cls).__pydantic_init_subclass__(**options)
        _cover(cls)

    Generator.__pydantic_init_subclass__ = classmethod(on_subclass)


@shielded
def _cover(cls: Any) -> None:
    method = inspect.getattr_static(cls, "generate_messages")
    is_inherited = any(
        vars(base).get("generate_messages") is method for base in cls.__mro__[1:] if issubclass(base, Generator)
    )
    if inspect.isfunction(method) and not is_inherited:
        patch(cls, "generate_messages")(_generating)


def _generating(original: Any) -> Any:
    async def generate_messages(self: Any, *args: Any, **options: Any) -> Any:
        opened = _new_call(original, self, args, options)
        if opened is None:
            return await original(self, *args, **options)
        call, send = opened
        return await call.generate(send)

    return generate_messages


@shielded
def _new_call(
    original: Any, generator: Any, args: tuple[Any, ...], options: dict[str, Any]
) -> "tuple[Generation | Batch, Send] | None":
    session = switch.session()
    if session is None or enclosing_model_call() is not None:  # As when one generator calls another.
        return None
    rest = dict(options)
    given = [*args, *(rest.pop(name) for name in ("messages", "params")[len(args) :] if name in rest)]
    if len(given) < 2:
        return None
    conversations, params, *more = given
    cls = Generation if len(conversations) == len(params) == 1 else Batch
    call = cls(session.enclosing_call(), generator.model, conversations, params)
    return call, lambda *request: original(generator, *request, *more, **rest)


def _show_request(messages: Sequence[Any], params: Any) -> Shown:
    settings = params.model_dump(exclude_none=True) if params is not None else {}
    tools = settings.pop("tools", [])
    return {"messages": [show_message(each) for each in messages], "tools": tools, "params": settings}


def _usage(replies: Sequence[Any], model: str) -> Usage | None:
    """Unlike Anthropic's own, dreadnode's `input_tokens` includes what was cached."""
    used = [reply.usage for reply in replies if getattr(reply, "usage", None) is not None]
    if not used:
        return None
    return Usage(
        input_tokens=sum(each.input_tokens for each in used),
        output_tokens=sum(each.output_tokens for each in used),
        cache_read_tokens=sum(each.cache_read_input_tokens for each in used) or None,
        cache_write_tokens=sum(each.cache_creation_input_tokens for each in used) or None,
        model=safe_text(model),
    )


def _keep_unseen(reply: Any, captured: Json) -> Json:
    # The raw text would give away what the captured arguments redact.
    texts = [asked.arguments for asked in reply.message.tool_calls or ()] if is_whole(captured) else []
    return keep({"arguments": texts, "metadata": reply.message.metadata, "no_calls": reply.message.tool_calls == []})


def _revive_reply(shown: Shown, kept: Json) -> Any:
    unseen = restore(kept, "result")
    reply = make_reply(shown | ({"tool_calls": []} if unseen["no_calls"] else {}), unseen["metadata"])
    for asked, text in zip(reply.message.tool_calls or (), unseen["arguments"], strict=False):
        asked.function.arguments = text
    return reply


class Generation(AgentCall):
    def __init__(self, parent: Call, model: str, conversations: Any, params: Any) -> None:
        super().__init__(parent, "model", model, _show_request(conversations[0], params[0]))
        self._request = conversations, params
        self._reply: Any = None
        self._unedited: Shown | None = None
        self._error_is_returned = False
        """A generator may return its exception in the list, or raise it."""
        self._returned: Any = None
        if self.record is not None and self.record.is_asking and parent is self.record.step:
            self.record.request, parent.has_asked = self, True

    async def generate(self, send: Send) -> Any:
        try:
            await self.run_async(lambda: self._invoke(send))
        except BaseException as error:
            if self._error_is_returned and error is self._reply:
                return [error]
            raise
        return self._returned if self._returned is not None and self.result is self._unedited else [self.reply()]

    async def _invoke(self, send: Send) -> Any:
        self._reply, self._error_is_returned = None, False
        self._returned = await send(*self._to_send())
        if len(self._returned) and isinstance(self._returned[0], BaseException):
            self._reply, self._error_is_returned, self._returned = self._returned[0], True, None
            raise self._reply
        return self._returned[0] if len(self._returned) else None

    def _to_send(self, args: Shown | None = None) -> tuple[Any, Any]:
        if args is None and not self.args_edited:
            return self._request
        args = self.args if args is None else args
        messages = make_messages(args["messages"], self._request[0][0], ("args", "messages"))
        require_keys(
            args["params"], [name for name in GenerateParams.model_fields if name != "tools"], ("args", "params")
        )
        with refusing_invalid(("args", "params")):
            had_tools = getattr(self._request[1][0], "tools", None) is not None
            tools = {"tools": args["tools"]} if args["tools"] or had_tools else {}
            return [messages], [GenerateParams(**args["params"], **tools)]

    @shielded
    def begin(self) -> None:
        if self.record is not None and self.record.request is self and self.record.unsent:
            self._append(self.record.take_unsent())
        super().begin()

    def _append(self, said: list[Any]) -> None:
        self.args["messages"], self.args_edited = [*self.args["messages"], *map(show_message, said)], True

    def add(self, said: list[Any]) -> None:
        """Into this very request."""
        self._append(said)
        self.captured_args, _ = self.run_record.capture_args(self)
        self.run_record.snapshot(self.parent or self)

    def argument_types(self) -> Any:
        return Fields(messages=Any, tools=Any, params=Any)

    def check_arguments(self, edited: dict[str, Any]) -> None:
        self._to_send(edited)

    def site(self, stop: Stop) -> CallSite:
        return _ReplySite(self, stop)

    def succeed(self, result: Any) -> str:
        if not isinstance(result, dict):  # A test's script gives plain data.
            self._reply = result
            self._unedited = result = self._show(result)
        return super().succeed(result)

    @shielded
    def _show(self, reply: Any) -> Shown | None:
        if not isinstance(reply, GeneratedMessage):
            return None
        self.usage = self.usage or _usage([reply], self.name)
        return show_reply(reply)

    def reply(self) -> Any:
        """The generator's own object, unless the user changed or replaced it."""
        if self.result is self._unedited:
            return self._reply
        return make_reply(self.result, self._reply.message.metadata if self._unedited else None)

    def describe_answer(self, error: BaseException | None) -> dict[str, Json]:
        described = super().describe_answer(error)
        if error is None:
            return described | {"unseen": _keep_unseen(self.reply(), self.captured_result)}
        return described | ({"is_returned": True} if self._error_is_returned and error is self._reply else {})

    def revive(self, result: Json, described: dict[str, Json], failure: Failure | None) -> Answer:
        answer = super().revive(result, described, failure)
        if failure is None:
            return Answer(_revive_reply(answer.result, described["unseen"]))
        self._reply, self._error_is_returned = answer.error, "is_returned" in described
        return answer


class _ReplySite(CallSite):
    def new_result(self, value: Json) -> Any:
        """Text stands for a reply that says it. What a replaced reply cost was still spent."""
        given = build({"content": value} if isinstance(value, str) else value, Any, ("result",))
        if not isinstance(given, dict):
            raise Refused('a reply is text, or an object such as {"content": "…", "tool_calls": […]}')
        if isinstance(given.get("tool_calls"), list):
            given["tool_calls"] = [
                {"id": f"call_{uuid.uuid4().hex[:24]}"} | each if isinstance(each, dict) else each
                for each in given["tool_calls"]
            ]
        usage = self.call.result["usage"] if self.call.result else None
        stop_reason = "tool_calls" if given.get("tool_calls") else "stop"
        return show_reply(make_reply({"role": "assistant", "stop_reason": stop_reason, "usage": usage} | given))

    def write(self, path: Path, value: Json) -> None:
        if path[0] == "result":
            make_reply(edit(self.call.result, path, value, in_place=False))
        super().write(path, value)


class Batch(AgentCall):
    """Kept whole, because a local model works through a batch at once."""

    refusals = _BATCH

    def __init__(self, parent: Call, model: str, conversations: Any, params: Any) -> None:
        requests = [_show_request(*request) for request in zip(conversations, params, strict=False)]
        super().__init__(parent, "model", model, {"requests": requests})
        self._request = conversations, params
        self._replies: Any = None

    async def generate(self, send: Send) -> Any:
        await self.run_async(lambda: send(*self._request))
        return self._replies

    def succeed(self, result: Any) -> str:
        self._replies = result
        return super().succeed(self._show(result))

    @shielded
    def _show(self, replies: Sequence[Any]) -> list[Any]:
        self.usage = self.usage or _usage(replies, self.name)
        return [each if isinstance(each, BaseException) else show_reply(each) for each in replies]

    def describe_answer(self, error: BaseException | None) -> dict[str, Json]:
        if error is not None:
            return super().describe_answer(error)
        pairs = zip(self._replies, self.captured_result, strict=True)
        unseen = [None if isinstance(each, BaseException) else _keep_unseen(each, shown) for each, shown in pairs]
        return super().describe_answer(None) | {"unseen": unseen}

    def revive(self, result: Json, described: dict[str, Json], failure: Failure | None) -> Answer:
        answer = super().revive(result, described, failure)
        if failure is None:
            pairs = zip(answer.result, described["unseen"], strict=True)
            answer.result = [_revive_reply(each, kept) if kept else each for each, kept in pairs]
        return answer
