"""The public contract for adapters. An adapter imports nothing else of agdbg.

An adapter describes a framework's calls as data: a `Run`, `Step`, `Model` or `Tool`. The engine then holds, edits,
retries, records and replays them. Where one function is one call, `Adapter.wrap` is all that it takes:

    adapter = kit.Adapter("Acme", distribution="acme", tested=">=2,<3")

    @adapter.wrap("acme:Tool", "call", "acall")
    def tool(tool, arguments, **_):
        return kit.Tool(tool.name, arguments, schema=tool.schema, apply=lambda edited: {"arguments": edited})

In a framework's middleware, use `call`, `acall`, `stream` and `astream`. For work that spans several callbacks,
`prepare` returns a `Handle`. `kit.values` has the tools for captured values, and `kit.statecharts` and `kit.records`
serve state machines and batch workflows.
"""

from agent_hook.capture.edits import Fields
from agent_hook.engine.approvals import Interrupt
from agent_hook.engine.flow import Delay, Flow, Waitable, follow, follow_async
from agent_hook.engine.questions import Event
from agent_hook.engine.specs import (
    Answer,
    CallView,
    Chunks,
    Codec,
    Effects,
    Errors,
    Kept,
    Model,
    Run,
    Spec,
    Step,
    Tool,
    ToolInfo,
)
from agent_hook.errors import Aborted, Refused
from agent_hook.kit.adapter import Adapter
from agent_hook.kit.approvals import Approval, Parked, park, parked
from agent_hook.kit.calls import acall, around, astream, call, current, enclosing, is_on, is_replaying, prepare, stream
from agent_hook.kit.diagrams import LoopDiagram, delegation
from agent_hook.kit.handles import Handle, Pending, RunHandle
from agent_hook.kit.tools import complaint, parse_arguments
from agent_hook.protocol.events import Edge, Graph, Node, Usage
from agent_hook.shield import fails_open, say, shielded

__all__ = [
    "Aborted", "Adapter", "Answer", "Approval", "CallView", "Chunks", "Codec", "Delay", "Edge", "Effects", "Errors",
    "Event", "Fields", "Flow", "Graph", "Handle", "Interrupt", "Kept", "LoopDiagram", "Model", "Node", "Parked",
    "Pending", "Refused", "Run", "RunHandle", "Spec", "Step", "Tool", "ToolInfo", "Usage", "Waitable", "acall",
    "around", "astream", "call", "complaint", "current", "delegation", "enclosing", "fails_open", "follow",
    "follow_async", "is_on", "is_replaying", "park", "parked", "parse_arguments", "prepare", "say", "shielded",
    "stream",
]  # fmt: skip
