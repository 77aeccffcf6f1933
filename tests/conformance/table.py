"""Every adapter, with the program that runs on it, and what its framework does not have."""

import sys
from dataclasses import dataclass, field
from importlib.util import find_spec

import pytest

from tests.environments import DREADNODE_PYTHON, ENVS, needs

STYLES = ("sync", "async", "streamed")
WITHOUT_CALLS = {"smolagents.local_python_executor", "http.client", "urllib3.connection", "websockets.client"}
WITHOUT_CALLS |= {"agent_hook.armed", "grpc", "gevent.socket", "langgraph.cache.sqlite"}
WITHOUT_CALLS |= {f"langgraph.{kind}.{place}" for kind in ("checkpoint", "store") for place in ("postgres", "sqlite")}
"""These adapters make no call that can be held. They stop a clock, guard a database or report unreadable requests."""


@dataclass(frozen=True)
class Row:
    name: str
    covers: str
    """The adapters that it tests, as the names of their entry points."""
    instructions: str = "args.messages[0].content"
    """Where a held model call has the agent's instructions."""
    lacks: dict = field(default_factory=dict)
    """Each style or ability that does not exist there, with the reason."""
    imports: str = ""
    """What it needs of the `frameworks` extra."""
    python: object = sys.executable
    installed_by: str | None = None
    """The script in `.ci/envs` that makes its Python."""
    program: tuple = ()
    """What runs before the style. By default it is `NAME_agent.py`."""
    amount: str = "args.amount"
    """Where a held call of `refund` has its amount."""
    text: str = '"{}"'
    """How `return` is given a text."""
    is_machine: bool = False
    is_priced: bool = False
    """Whether its program names a model that has a price."""

    @property
    def styles(self):
        return [style for style in STYLES if style not in self.lacks]

    @property
    def mark(self):
        if self.installed_by:
            return needs(self.installed_by, self.python.exists())
        missing = [name for name in self.imports.split() if not find_spec(name)]
        return pytest.mark.skipif(bool(missing), reason=f"not installed: {missing}")


def _on_http(library, covers=None, **lacks):
    return Row(
        library,
        covers or library,
        imports="aiohttp httpx httpx2 requests",
        program=("http_agent.py", library),
        lacks=lacks,
        is_priced=True,
    )


def _on_mcp(client, covers):
    lacks = {"sync": "its client is async", "streamed": "a tool call has one result", "code": "it is a server's"}
    return Row(client, covers, program=("mcp_agent.py", client), lacks=lacks, is_priced=True, **_GENERAL)


def _machine(name, covers):
    lacks = {"streamed": "a transition yields nothing"}
    return Row(name, covers, "args.instructions", lacks, name, program=("machine_agent.py", name), is_machine=True)


_GENERAL = {"python": ENVS / "stacks-general/bin/python", "installed_by": "stacks"}
_CREWS = {"python": ENVS / "stacks-crews/bin/python", "installed_by": "stacks"}
_BLOCKING = {"async": "it only blocks"}

TABLE = [
    Row("decorators", "", "args.instructions"),
    Row("acme", ""),
    Row("langgraph", "langgraph.pregel", imports="langchain langchain_openai"),
    Row("pydantic_ai", "pydantic_ai", "args.instructions", imports="pydantic_ai"),
    Row("openai_agents", "agents.run", "args.instructions", imports="agents"),
    Row("openai", "openai", imports="openai"),
    Row("anthropic", "anthropic", "args.system", imports="anthropic"),
    _on_http("httpx"),
    _on_http("httpx2"),
    _on_http("requests", **_BLOCKING),
    _on_http("aiohttp", sync="it only awaits"),
    _on_http("urllib", "urllib.request", **_BLOCKING),
    Row("boto3", "botocore.endpoint", "args.system[0].text", _BLOCKING, "boto3"),
    _machine("transitions", "transitions.core transitions.extensions.asyncio"),
    _machine("statemachine", "statemachine.statemachine"),
    Row(
        "dreadnode",
        "dreadnode.agents.agent",
        lacks={"sync": "it has only async calls"},
        python=DREADNODE_PYTHON,
        installed_by="dreadnode",
    ),
    Row("adk", "google.adk.runners", "args.systemInstruction.parts[0].text", is_priced=True, **_GENERAL),
    Row("crewai", "crewai", is_priced=True, **_CREWS),
    Row("strands", "strands", "args.system[0].text", is_priced=True, **_CREWS),
    _on_mcp("mcp", "mcp"),
    _on_mcp("fastmcp", "fastmcp.client.client"),
    Row(
        "agent_actions",
        "agent_actions.workflow.coordinator",
        "args.prompt",
        lacks={
            "streamed": "it asks for whole replies",
            "schemas": "a tool takes any record",
            "replay": "a workflow rewrites its store, so a replay is refused",
        },
        python=ENVS / "agent-actions/bin/python",
        installed_by="agent-actions",
        amount="args.data.ask.amount",
        text='{{"text": "{}"}}',
    ),
]
