"""Notices a session with a model that `websockets` opens."""

from typing import Any

from agent_hook.adapters.wire.transports import NOTICE_MODEL_CALLS, adapter_for, note_websocket

adapter = adapter_for("websockets")


@adapter.patch("websockets.client:ClientProtocol", "send_request", without=NOTICE_MODEL_CALLS, still_holds=True)
def _noting(original: Any) -> Any:
    def send_request(protocol: Any, request: Any, *args: Any, **keywords: Any) -> Any:
        note_websocket(getattr(request, "path", ""))
        return original(protocol, request, *args, **keywords)

    return send_request
