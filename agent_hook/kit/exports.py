"""The names of `agent_hook.kit`. Importing this module loads the engine."""

from agent_hook.capture.edits import Fields
from agent_hook.engine.approvals import Interrupt
from agent_hook.engine.flow import Delay, Flow, Outcome, Waitable, follow, follow_async
from agent_hook.engine.questions import Event
from agent_hook.engine.specs import (
    Answer,
    Asking,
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
from agent_hook.kit.adapter import Adapter, is_on
from agent_hook.kit.approvals import Approval, Parked, park, parked
from agent_hook.kit.calls import acall, around, astream, call, current, enclosing, is_replaying, prepare, stream
from agent_hook.kit.diagrams import LoopDiagram, delegation
from agent_hook.kit.handles import Handle, Pending, RunHandle
from agent_hook.kit.starting import Startable, Thread
from agent_hook.kit.tools import complaint, parse_arguments
from agent_hook.protocol.events import Edge, Graph, Node, Usage
from agent_hook.shield import fails_open, say, shielded

__all__ = [
    "Aborted",
    "Adapter",
    "Answer",
    "Approval",
    "Asking",
    "CallView",
    "Chunks",
    "Codec",
    "Delay",
    "Edge",
    "Effects",
    "Errors",
    "Event",
    "Fields",
    "Flow",
    "Graph",
    "Handle",
    "Interrupt",
    "Kept",
    "LoopDiagram",
    "Model",
    "Node",
    "Outcome",
    "Parked",
    "Pending",
    "Refused",
    "Run",
    "RunHandle",
    "Spec",
    "Startable",
    "Step",
    "Thread",
    "Tool",
    "ToolInfo",
    "Usage",
    "Waitable",
    "acall",
    "around",
    "astream",
    "call",
    "complaint",
    "current",
    "delegation",
    "enclosing",
    "fails_open",
    "follow",
    "follow_async",
    "is_on",
    "is_replaying",
    "park",
    "parked",
    "parse_arguments",
    "prepare",
    "say",
    "shielded",
    "stream",
]  # fmt: skip
