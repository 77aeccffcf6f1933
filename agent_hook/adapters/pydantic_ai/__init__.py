"""Pydantic AI: its runs, the nodes of its loop, model requests, tools, approvals and deferred tools.

A capability would reach most of this through public hooks, but a program can tell that one was added: it is listed
in `ctx.capabilities` and in traces, and handling deferred calls changes where `run_stream` stops. So this wraps.
"""

from agent_hook.adapters.pydantic_ai import context_uses, deferred, nodes, requests, runs, streamed_requests, tools
from agent_hook.adapters.pydantic_ai.abilities import ABILITIES

__all__ = ["ABILITIES", "install"]


def install() -> None:
    for part in (runs, nodes, requests, streamed_requests, tools, context_uses, deferred):
        part.install()
