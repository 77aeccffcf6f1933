"""The HTTP request and response that a provider's error carries, which `except` clauses read."""

import sys
from typing import Any

from agent_hook.capture.labels import holds_secret
from agent_hook.protocol.values import Json

_LIBRARIES = ("httpx", "httpx2")
_KEPT_HEADERS = ("content-type", "retry-after", "retry-after-ms", "x-should-retry", "request-id", "x-request-id")


def describe_http(part: Any) -> Json:
    """None for any other value. A request's headers, query and body are left out."""
    library, kind = type(part).__module__, type(part).__name__
    if (library, kind) == ("http.client", "HTTPMessage"):  # The headers of urllib's `HTTPError`.
        return {
            "library": library,
            "headers": [[name, str(text)] for name, text in part.items() if not holds_secret(name, str(text))],
        }
    if library not in _LIBRARIES or kind not in ("Request", "Response"):
        return None
    if kind == "Request":
        return {"library": library, "method": part.method, "url": str(part.url.copy_with(query=None, userinfo=b""))}
    return {
        "library": library,
        "status": part.status_code,
        "headers": {name: part.headers[name] for name in _KEPT_HEADERS if name in part.headers},
        "content": getattr(part, "_content", b""),
        "request": describe_http(part._request),
    }


def revive_http(described: Json) -> Any:
    if described is not None and described["library"] == "http.client":
        message = sys.modules["http.client"].HTTPMessage()
        for name, text in described["headers"]:
            message[name] = text
        return message
    if described is None or described["library"] not in _LIBRARIES:
        return None
    library = sys.modules[described["library"]]
    if "status" not in described:
        return library.Request(described["method"], described["url"])
    request = revive_http(described["request"])
    return library.Response(
        described["status"], headers=described["headers"], content=described["content"], request=request
    )
