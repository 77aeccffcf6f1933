"""LangGraph programs on a real provider's client. Whatever really runs prints a line that starts with REAL."""

from tests.hook.adapters.langgraph_programs import piece
from tests.provider import calls, fails, says

SHOP = piece("shop")


def obey(body):
    """The model. A user's `pay {"amount": 5} | look {}` asks for those tools; anything else is repeated."""
    items = body.get("messages") or body["input"]
    text = str(items[-1].get("content", items[-1].get("output")))
    if items[-1].get("role") == "user" and text.endswith("}") and not text.startswith("{"):
        return calls(*(each.split(" ", 1) for each in text.split(" | ")))
    if text.startswith("fail "):
        return fails(int(text[5:]))
    reply = says(text if "response_format" in body else f"I heard: {text}")
    reply.breaks_off = text == "break off"
    return reply


EVERY_WAY = piece("shop_every_way")

SHAPES = piece("shop_shapes")

ERRORS = piece("shop_errors")

_ASKING = piece("shop_asking")

_APPROVALS = piece("shop_approvals")

_ASKED_TWICE = piece("shop_asked_twice")
APPROVALS, ASKED_TWICE = _ASKING + _APPROVALS, _ASKING + _ASKED_TWICE

SCRIPTED = piece("shop_scripted")
