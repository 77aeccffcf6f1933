"""The public contract for adapters. An adapter imports nothing else of agdbg.

An adapter describes a framework's calls as data: a `Run`, `Step`, `Model` or `Tool`. The engine then holds, edits,
retries, records and replays them. Where one function is one call, `Adapter.wrap` is all that it takes:

    adapter = kit.Adapter("Acme", distribution="acme", tested=">=2,<3")

    @adapter.wrap("acme:Tool", "call", "acall")
    def tool(tool, arguments, **_):
        return kit.Tool(tool.name, arguments, schema=tool.schema, apply=lambda edited: {"arguments": edited})

In a framework's middleware, use `call`, `acall`, `stream` and `astream`. For work that spans several callbacks,
`prepare` returns a `Handle`. `kit.values` has the tools for captured values. `kit.turns`, `kit.statecharts` and
`kit.records` serve bare model requests, state machines and batch workflows.

`exports.py` lists the names. All but those imported here load with their first use, so an adapter for a library that
nearly every program imports can patch it without loading the engine.
"""

import importlib
from typing import TYPE_CHECKING

from agent_hook.kit.adapter import Adapter as Adapter
from agent_hook.kit.adapter import is_on as is_on
from agent_hook.shield import shielded as shielded

if TYPE_CHECKING:
    from agent_hook.kit.exports import *  # noqa: F403
else:

    def __getattr__(name):
        exports = importlib.import_module("agent_hook.kit.exports")
        if name != "__all__" and name not in getattr(exports, "__all__", ()):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(exports, name)
        return globals()[name]
