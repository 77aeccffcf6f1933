"""For an adapter that has to look at what a program sends, below any client."""

from agent_hook.replay.seal_sockets import watch_sends

__all__ = ["watch_sends"]
