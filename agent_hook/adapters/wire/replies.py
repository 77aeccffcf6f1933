"""Tells the engine how a reply is checked, kept and given again. A replayed reply is written as a response again."""

import functools
import json
from dataclasses import dataclass, field
from typing import Any

from agent_hook import kit
from agent_hook.adapters.wire.dialects.plain import Embeddings
from agent_hook.adapters.wire.exchange import Head
from agent_hook.adapters.wire.request import Request
from agent_hook.kit import values
from agent_hook.kit.turns import ReportedError
from agent_hook.kit.values import Failure, Json

_REQUEST_ID_HEADERS = ("request-id", "x-request-id", "x-amzn-requestid")
_HEADERS_OF_AN_ERROR = ("content-type", "retry-after", "retry-after-ms", "x-should-retry", "x-amzn-errortype")
_SEALED = "the request is already signed, so the provider would turn down an edited one"


class _FromTheReply(Exception):
    """Stands for an error that is found again in the recorded response when that is served."""


@dataclass
class Served(kit.Answer):
    """What stands in for the provider: a reply, a stream's events and then its `error`, or only an error."""

    head: Head = field(default_factory=Head)
    is_from_client: bool = False
    """The HTTP client itself raised the error, as for a timeout."""


class Replies:
    """It holds no call, so that a call's description makes no cycle with it."""

    def __init__(self, request: Request) -> None:
        self.head: Head | None = None
        """Of the latest attempt's response."""
        self.rejection: int | None = None
        """The id of the error with which a `parse` method turned the reply down."""
        self.client_error: tuple[int, Json] | None = None
        """The id of the error that is recorded for one of the HTTP client, and what makes the latter again."""
        self.served: Served | None = None
        """A recorded reply. It takes the way of a real one, so that the SDK parses it."""
        self.request = request
        self._dialect = request.dialect
        self._model = request.dialect.model(request.path, request.body)
        self._kept: kit.Kept = {}

    def describe(self) -> kit.Model:
        return kit.Model(
            self._model,
            self.request.body,
            args_are_copies=True,
            is_embedding=isinstance(self._dialect, Embeddings),
            refuses={"set args": _SEALED} if self.request.is_sealed else {},
            check=self._check_request,
            returns=self._dialect.reply_schema(),
            result=kit.Codec(load=self._complete, restore=lambda reply, _: values.revive(reply, None, ("result",))),
            usage=functools.partial(values.read_usage, url=self.request.url),
            chunks=_READ_BY_THE_RELAY,
            errors=kit.Errors(self._keep_error, self._restore_error),
            effects=kit.Effects(self._save, self._restore),
        )

    def begin_attempt(self, answer: kit.Answer | None) -> None:
        self.head = self.client_error = self.rejection = None
        self.served = None if answer is None else self._served_for(answer)

    def _check_request(self, edited: dict[str, Any]) -> None:
        if self._dialect.streams(self.request.path, edited) != (self.request.framing is not None):
            raise kit.Refused("args.stream cannot change: it decides what kind of object the program gets")

    def _complete(self, given: Json) -> Json:
        return self._dialect.complete(given, self._model)

    def _keep_error(self, error: Exception) -> Json:
        if isinstance(error, ReportedError) or id(error) == self.rejection:
            return {"is_from_reply": True}
        if self.client_error is not None and id(error) == self.client_error[0]:
            return self.client_error[1] | {"is_from_client": True}
        return values.describe_error(error)

    def _restore_error(self, failure: Failure, kept: Json) -> Exception:
        return _FromTheReply() if kept == {"is_from_reply": True} else values.revive_error(failure, kept)

    def _save(self, error: BaseException | None) -> kit.Kept:
        head, kept = self.head, kit.Kept()
        if head is None:
            return kept
        if request_id := next((head.headers[name] for name in _REQUEST_ID_HEADERS if name in head.headers), None):
            kept["request_id"] = request_id
        if not head.is_ok and isinstance(error, ReportedError):
            kept["status"] = head.status
            kept["headers"] = {name: head.headers[name] for name in _HEADERS_OF_AN_ERROR if name in head.headers}
        elif head.is_ok and head.media_type not in ("", self.request.media_type):
            kept["headers"] = {"content-type": head.media_type}
        return {name: values.capture(part) for name, part in kept.items()}

    def _restore(self, kept: kit.Kept) -> None:
        self._kept = kept

    def _served_for(self, answer: kit.Answer) -> Served:
        kept, self._kept = self._kept, {}
        headers = {name: kept["request_id"] for name in _REQUEST_ID_HEADERS if "request_id" in kept}
        headers |= {"content-type": self.request.media_type} | kept.get("headers", {})
        served = Served(answer.result, answer.error, answer.chunks, head=Head(kept.get("status", 200), headers))
        if isinstance(answer.error, _FromTheReply) or "is_rejected" in kept:  # The latter is how format 1 says it.
            served.result, served.error = values.revive(answer.unfinished, None, ("result",)), None
        elif answer.was_left_early:
            served.was_left_early, served.chunks = True, answer.chunks or []
        elif answer.chunks is not None:
            late = values.revive(kept.get("late_chunks", []), None, ("result",))
            served.chunks = [*answer.chunks, *((*late, *self._dialect.closing) if answer.error is None else ())]
        elif answer.error is not None:
            served.is_from_client = "is_from_client" in (kept.get("error") or {})
        elif hasattr(type(answer.result), "model_dump"):  # A test's script gave the SDK's own class.
            typed = answer.result.model_dump(mode="json", by_alias=True, exclude_unset=True, warnings=False)
            served.result = self._complete(values.build(typed, self._dialect.reply_schema(), ("result",)))
        return served

    def content(self, served: Served) -> bytes:
        """The body of the response."""
        framing, reply = self.request.framing_of(served.head), served.result
        if framing is None:
            return (reply if isinstance(reply, str) else json.dumps(reply)).encode()  # Text is a proxy's page, say.
        return framing.body(self._dialect.events(reply, self.request.body) if served.chunks is None else served.chunks)


# `relay.py` sits inside the response's body, where it shows the text and joins the events itself.
_READ_BY_THE_RELAY = kit.Chunks(text=lambda _: None, join=lambda _: None, split=lambda _: ())
