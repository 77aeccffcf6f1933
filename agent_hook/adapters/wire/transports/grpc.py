"""Tells of each gRPC channel. What passes it is sent from C, and may be a model call."""

from typing import Any

from agent_hook import kit
from agent_hook.adapters.wire.transports import NOTICE_MODEL_CALLS, adapter_for

adapter = adapter_for("grpc")


def _noting(original: Any) -> Any:
    def open_channel(*args: Any, **keywords: Any) -> Any:
        _note_channel(args[0] if args else keywords.get("target"))
        return original(*args, **keywords)

    return open_channel


@kit.shielded
def _note_channel(target: object) -> None:
    if kit.is_on():
        from agent_hook.kit.unseen import note_risk

        note_risk("model", f"a call over gRPC, and the program has opened a channel to {target}")


for module in ("grpc", "grpc.aio"):
    adapter.patch(module, "insecure_channel", "secure_channel", without=NOTICE_MODEL_CALLS, still_holds=True)(_noting)
