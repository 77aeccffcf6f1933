"""What the hook remembers of conversations that the provider holds: their tools, and the replies that were changed."""

from typing import NamedTuple

from agent_hook.kit.turns.messages import Object
from agent_hook.protocol.held import is_held, link_of, links_to
from agent_hook.protocol.values import Json
from agent_hook.shield import say, shielded

_PROVIDER_KEEPS = (
    "the provider keeps this conversation, and does not learn of a reply or tool call that is changed here"
)
_MOST_REPLIES_REMEMBERED = 1000


class _Reply(NamedTuple):
    tools: Json
    changed_at: int | None
    """The call whose reply the user changed or made up, if no hold has warned of that."""


_replies: dict[str, _Reply] = {}


def warning_for(request: Object) -> str | None:
    return _PROVIDER_KEEPS if is_held(request) else None


def with_held_tools(request: Object) -> Object:
    """A thread's later requests leave out the tools, which the model is still offered."""
    earlier = _replies.get(link_of(request) or "") if "thread" in request else None
    return {"tools": earlier.tools, **request} if earlier and earlier.tools else request


@shielded
def remember(request: Object, reply: Json, changed_at: int | None) -> None:
    tools = with_held_tools(request).get("tools") if "thread" in request else None
    changed_at = None if is_held(request) else changed_at
    if tools or changed_at:
        _replies.update(dict.fromkeys(links_to(request, reply), _Reply(tools, changed_at)))
        for link in list(_replies)[:-_MOST_REPLIES_REMEMBERED]:
            _replies.pop(link, None)


@shielded
def warn_if_it_continues_a_change(request: Object) -> None:
    """The first request of a chain does not show that a second will follow, so its hold could not warn."""
    if (earlier := _replies.get(link_of(request) or "")) and earlier.changed_at:
        say(f"this request continues the provider's copy of call {earlier.changed_at}, which lacks your change to it")
