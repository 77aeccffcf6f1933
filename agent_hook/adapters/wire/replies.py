"""Tells the engine how a reply is checked, kept and given again. A replayed reply goes through the client's parser."""

from collections.abc import Mapping
from typing import Any

from agent_hook import kit
from agent_hook.adapters.wire.dialects import Dialect, ReportedError
from agent_hook.adapters.wire.exchange import Served, as_json
from agent_hook.kit import values
from agent_hook.kit.values import Failure, Json


class _FromTheReply(Exception):
    """Stands for an error that the client raises again by itself when it is served the recorded reply."""


class Replies:
    """It holds no call, so that a call's description makes no cycle with it."""

    def __init__(self, dialect: Dialect, body: dict[str, Any], lost: Mapping[str, str]) -> None:
        self.request_id: str | None = None
        self.rejection: int | None = None
        """The id of the error with which a `parse` method turned the reply down."""
        self._dialect = dialect
        self._model = str(body.get("model") or "model")
        self._streams = bool(body.get("stream"))
        self._lost = lost
        self._kept: kit.Kept = {}
        parts = {"type": "array", "items": {"type": "object", **dialect.part_schema}}
        key = dialect.reply_key
        self._type = {"type": ["string", "object"], "required": [key], "properties": {key: parts}}

    def describe(self, body: dict[str, Any]) -> kit.Model:
        return kit.Model(
            self._model,
            body,
            args_are_copies=True,
            refuses=self._lost,
            check=self._check_request,
            returns=self._type,
            result=kit.Codec(load=self._complete, restore=lambda reply, _: values.revive(reply, None, ("result",))),
            chunks=_READ_BY_THE_RELAY,
            errors=kit.Errors(self._keep_error, self._restore_error),
            effects=kit.Effects(self._save, self._restore),
        )

    def _check_request(self, edited: dict[str, Any]) -> None:
        if bool(edited.get("stream")) != self._streams:
            raise kit.Refused("args.stream cannot change: it decides what kind of object the program gets")

    def _require_parsing(self) -> None:
        if reason := self._lost.get("return"):
            raise kit.Refused(reason)

    def _complete(self, given: Json) -> Json:
        self._require_parsing()
        return self._dialect.complete(given, self._model)

    def _keep_error(self, error: Exception) -> Json:
        is_from_reply = isinstance(error, ReportedError) or id(error) == self.rejection
        return {"is_from_reply": True} if is_from_reply else values.describe_error(error)

    def _restore_error(self, failure: Failure, kept: Json) -> Exception:
        return _FromTheReply() if kept == {"is_from_reply": True} else values.revive_error(failure, kept)

    def _save(self, error: BaseException | None) -> kit.Kept:
        return {"request_id": values.capture(self.request_id)} if self.request_id else {}

    def _restore(self, kept: kit.Kept) -> None:
        self._require_parsing()
        self._kept = kept

    def served(self, answer: kit.Answer) -> Served:
        """What stands in for the provider. An error that came in place of any reply is raised here."""
        kept, self._kept = self._kept, {}
        served = Served(answer.result, answer.error, answer.chunks, request_id=kept.get("request_id"))
        if isinstance(answer.error, _FromTheReply) or "is_rejected" in kept:  # The latter is how format 1 says it.
            served.result, served.error = values.revive(answer.unfinished, None, ("result",)), None
        elif answer.was_left_early:
            served.was_left_early, served.chunks = True, answer.chunks or []
        elif answer.chunks is not None:
            served.chunks = [*answer.chunks, *(self._dialect.closing if answer.error is None else ())]
        elif answer.error is not None:
            raise answer.error
        elif (typed := as_json(answer.result)) is not answer.result:  # A test's script gave the client's own class.
            served.result = self._complete(values.build(typed, self._type, ("result",)))
        return served


# `relay.py` sits inside the client's stream, where it shows the text and joins the events itself.
_READ_BY_THE_RELAY = kit.Chunks(text=lambda _: None, join=lambda _: None, split=lambda _: ())
