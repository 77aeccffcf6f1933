"""What stands in for a call's result: a recorded one, or one that the user or a test has made up."""

import inspect
import json
from typing import Any

from agent_hook.capture.edits import build, edit
from agent_hook.capture.single_pass import SinglePass
from agent_hook.capture.walk import capture
from agent_hook.codec.describing import describe_error, describe_passed, describe_types, keep
from agent_hook.codec.transcripts import kept_chunks
from agent_hook.engine.calls import Call, Captures
from agent_hook.engine.specs import Answer, Codec, Kept
from agent_hook.engine.streams import StreamRecord
from agent_hook.errors import Refused
from agent_hook.protocol.deltas import Operation, delta, only_adds
from agent_hook.protocol.events import Failure
from agent_hook.protocol.values import Json, Path, is_whole, same, tag_of, untyped

_AS_IT_IS = Codec()
_MOST_PLACES = 16
TRANSCRIPT = "transcript"


def shown(call: Call, native: Any) -> Any:
    codec = call.spec.result
    return codec.dump(native) if codec and codec.dump else native


def _native(call: Call, value: Any) -> Any:
    codec = call.spec.result
    return codec.load(value) if codec and codec.load else value


def _result_type(call: Call) -> Any:
    return declared_type(call.spec.returns)


def declared_type(declared: Any) -> Any:
    """A spec may give a function in place of a type, so that nothing is worked out until an edit needs it."""
    return declared() if inspect.isroutine(declared) else declared


# Made up.


def made_up(call: Call, value: Json) -> Any:
    """The framework's object for `return VALUE`. Raises `Refused`."""
    codec = call.spec.result or _AS_IT_IS
    if isinstance(value, str) and codec.from_text is not None:
        # The console offers refused JSON again as text. A slip in a reply must not become the model's words.
        mistyped = _reply_spelled_by(value, codec)
        if mistyped is None:
            return codec.from_text(value)
        value = mistyped
    if codec.from_json is not None:
        return codec.from_json(value)
    if call.pending or call.error is not None:
        return _native(call, build(value, _result_type(call), ("result",)))
    return edited(call, ("result",), value)


def _reply_spelled_by(text: str, codec: Codec) -> Json:
    try:
        parsed = json.loads(text) if text.startswith("{") else {}
    except (ValueError, RecursionError):
        if any(f'"{key}"' in text for key in codec.reply_keys):
            raise Refused("that looks like a reply, but is not JSON") from None
        return None
    return None if parsed.keys().isdisjoint(codec.reply_keys) else parsed


def edited(call: Call, path: Path, value: Json) -> Any:
    """The framework's object for `set result… VALUE`. Raises `Refused`."""
    codec = call.spec.result or _AS_IT_IS
    if codec.edit is not None:
        return _native(call, codec.edit(call.result, path, value))
    if len(path) == 1 and (codec.from_json or (codec.from_text and isinstance(value, str))):
        return made_up(call, value)
    return _native(call, edit(call.result, path, value, _result_type(call), in_place=False))


def scripted(call: Call, given: Any) -> Answer:
    """A test's answer. Plain data is read as the console's `return` reads it, unless the call is a decorated one."""
    if call.spec.result is not None and call.spec.result.from_script is not None:
        return Answer(call.spec.result.from_script(given))
    is_typed = call.is_decorated or not same(capture(given), given)
    return Answer(given if is_typed else made_up(call, given))


# Recorded.


def keep_answer(call: Call, error: BaseException | None, args: Captures) -> Json:
    """What `revive_answer` will need beside the captured result."""
    try:
        kept = _keep_result(call) if error is None else _keep_error(call, error)
        if args and call.is_decorated:
            kept |= _changes_to_arguments(call, args)
        if call.stream is not None:
            kept |= _keep_stream(call, call.stream)
        if call.spec.effects is not None and (saved := call.spec.effects.save(error)):
            kept |= saved
    except Exception:  # A value of any shape: then only its replay is lost.
        return {"types": {"partial": True}}
    return kept or None


def _keep_result(call: Call) -> Kept:
    codec, seen = call.spec.result, call.result_seen
    kept = {} if codec is None or codec.keep is None else dict(codec.keep(call.native, call.captured_result))
    if call.stream is not None and call.spec.chunks is None:
        return kept if call.native is None else kept | {"returned": keep(call.native)}
    if type(call.result) is not str and "types" not in kept:
        once = seen if type(seen) is SinglePass else None
        types = describe_passed(call.result, once) if once else describe_types(call.result, call.captured_result)
        if types:
            kept["types"] = types
    return kept


def _keep_error(call: Call, error: BaseException) -> Kept:
    if not isinstance(error, Exception | SystemExit) or _is_readers(call, error):
        return {}
    errors = call.spec.errors
    return {"error": errors.keep(error) if errors and isinstance(error, Exception) else describe_error(error)}


def _keep_stream(call: Call, stream: StreamRecord) -> Kept:
    # The pieces of a reply would give away what its whole redacts.
    is_safe = call.spec.chunks is None or is_whole(call.recorded_result)
    return {TRANSCRIPT: stream.transcript() if is_safe else None} | ({"sent": stream.sent} if stream.sent else {})


def _changes_to_arguments(call: Call, args: Captures) -> Kept:
    """Where they changed, for the verdict, and how, if a replay can do the same."""
    if args == call.mutable_args:  # The very same captures.
        return {}
    before, state = call.captured_args, call.run_record.state
    names = [name for name in args if before.get(name, args[name].json) is not args[name].json]
    live = {name: call.args[name] for name in names if call.args[name] is not state and before[name] != args[name].json}
    if not live:
        return {}
    before, after = {name: before[name] for name in live}, {name: args[name].json for name in live}
    operations = delta(before, after)
    if not operations:
        return {}
    # A generator made its changes somewhere between its chunks.
    if call.stream is not None or not all(_can_be_redone(each, before) for each in operations):
        return {"arguments": {"places": [each[1] for each in operations[:_MOST_PLACES]]}}
    return {"arguments": {"changes": operations, "types": describe_types(live, after, before)}}


def _can_be_redone(operation: Operation, before: Json) -> bool:
    """An addition, or a plain change of an argument's own members. Any other may have moved objects about."""
    verb, path, *rest = operation
    if not is_whole(operation[-1]):
        return False
    written = rest[-1] if verb == "splice" else rest
    is_own_member = len(path) == (1 if verb == "splice" else 2)
    is_plain = is_own_member and not any(isinstance(untyped(each), dict | list) for each in written)
    return is_plain or only_adds(operation, before)


def _is_readers(call: Call, error: BaseException) -> bool:
    """An error of the code that was reading a stream, which a replay meets again by itself."""
    return call.stream is not None and call.spec.chunks is not None and call.pending


def revive_answer(call: Call, result: Json, kept: Kept, failure: Failure | None) -> Answer:
    """The recorded outcome as live objects. Raises `Refused` for what was not recorded whole."""
    from agent_hook.codec.reviving import restore, revive, revive_error

    spec, answer = call.spec, Answer(sent=kept.get("sent"), unfinished=result if failure else None)
    codec = spec.result or _AS_IT_IS
    if tag_of(result) == "opaque" and "Stream" in result["type"] and call.is_decorated:
        raise Refused(
            f"it returned a stream ({result['type']}), which was read after it had ended; "
            "yield the chunks from it, or take its decorator off, and record again"
        )
    if failure is not None and "error" not in kept and kept and "types" not in kept:
        answer.was_left_early = True
    elif failure is not None:
        answer.error = (spec.errors.restore if spec.errors else revive_error)(failure, kept.get("error"))
    elif codec.restore is not None:
        answer.result = codec.restore(result, kept)
    elif TRANSCRIPT not in kept or spec.chunks is not None:
        answer.result = _native(call, revive(result, kept.get("types"), ("result",)))
    elif "returned" in kept:
        answer.result = restore(kept["returned"], "result")
    if TRANSCRIPT in kept:
        load = spec.chunks and spec.chunks.codec and spec.chunks.codec.load
        chunks = (restore(each, "result", number) for number, each in enumerate(kept_chunks(kept[TRANSCRIPT])))
        answer.chunks = list(map(load, chunks) if load else chunks)
    if spec.effects is not None:
        spec.effects.restore(kept)
    return answer
