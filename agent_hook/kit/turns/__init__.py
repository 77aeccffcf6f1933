"""For an adapter that sees only a model's requests and replies, and not the agent's loop around them.

The adapter describes each request as a `kit.Model`, and says in a `Messages` where its format keeps tool calls and
their results. `prepare_turn` then gives a `Turn`, and this package does the rest: it sorts requests into conversations
(`conversations.py`), pairs tool calls with their results (`ledger.py`), and finds the program's function behind each
offered tool (`binding.py`, `expectations.py`).

Your `Messages` subclass finds the `ToolRequest`s in a reply, and those and the `ToolResult`s in a request.
`turn.take(attempt)` passes the stop points: your `attempt` sends the request, and then calls `receive`, `fail` or
`open_stream`. `turn.start_tools()` starts the tool calls that the reply asks for, after which `changed_reply()` has the
user's edits. For a model call that you cannot read, `note_unseen` holds an armed program and stops a replay.
`stop_a_replay` is for a request that you never record.
"""

from agent_hook.kit.turns.messages import Messages, ReportedError, ToolRequest, ToolResult, as_text, offered_tools
from agent_hook.kit.turns.reply_stream import ReplyStream
from agent_hook.kit.turns.turn import Turn, prepare_turn
from agent_hook.kit.turns.unrecorded import is_inside_live_call, note_unseen, replays_only_sdk_calls, stop_a_replay

__all__ = [
    "Messages", "ReplyStream", "ReportedError", "ToolRequest", "ToolResult", "Turn", "as_text",
    "is_inside_live_call", "note_unseen", "offered_tools", "prepare_turn", "replays_only_sdk_calls", "stop_a_replay",
]  # fmt: skip
