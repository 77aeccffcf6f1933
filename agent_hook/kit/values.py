"""For adapters that edit or keep values in ways of their own: the hook's tools for captured values, by one import."""

from typing import Any

from agent_hook.capture.copying import copied
from agent_hook.capture.edits import Fields, build, edit
from agent_hook.capture.locations import calling_line, is_program_file
from agent_hook.capture.scalars import safe_text
from agent_hook.capture.schemas import convert, json_schema, type_hints
from agent_hook.capture.shapes import is_pydantic_model, members_of, public_attributes, stored_attributes
from agent_hook.capture.signatures import signature_of
from agent_hook.capture.walk import capture
from agent_hook.codec.classes import class_name, loaded_class, loaded_subclasses, package_of
from agent_hook.codec.describing import describe_error, describe_types, keep
from agent_hook.protocol.events import Failure
from agent_hook.protocol.offered_tools import either_case
from agent_hook.protocol.paths import explain_missing, format_path, lookup, suggest
from agent_hook.protocol.replies import message_list_key, read_usage
from agent_hook.protocol.values import ABSENT, Json, Path, is_whole, leaves, same

__all__ = [
    "ABSENT", "Failure", "Fields", "Json", "Path", "build", "calling_line", "capture", "class_name", "convert",
    "copied", "describe_error", "describe_types", "edit", "either_case", "explain_missing", "format_path",
    "is_program_file", "is_pydantic_model", "is_whole", "json_schema", "keep", "leaves", "loaded_class",
    "loaded_subclasses", "lookup", "members_of", "message_list_key", "package_of", "public_attributes", "read_usage",
    "restore", "revive", "revive_error", "safe_text", "same", "signature_of", "stored_attributes", "suggest",
    "type_hints",
]  # fmt: skip


# Only a replay needs these three, so what is behind them is not loaded before.


def restore(kept: Json, *path: str | int) -> Any:
    """What `keep` kept. `path` names it, should it have been redacted."""
    from agent_hook.codec import reviving

    return reviving.restore(kept, *path)


def revive(captured: Json, types: Json, path: Path) -> Any:
    """From what `capture` and `describe_types` gave."""
    from agent_hook.codec import reviving

    return reviving.revive(captured, types, path)


def revive_error(failure: Failure, described: Json) -> Exception:
    """From what `describe_error` gave."""
    from agent_hook.codec import reviving

    return reviving.revive_error(failure, described)
