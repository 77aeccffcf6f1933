"""Tools that run on a server, whose client an adapter watches."""

from dataclasses import dataclass
from typing import Any, NoReturn

from agent_hook.control import catalog
from agent_hook.errors import Refused
from agent_hook.process import switch
from agent_hook.protocol.values import Json


@dataclass
class RemoteTool(catalog.Found):
    """When a model asks for a tool of this name and schema, the adapter's call is expected to carry that out."""

    name: str
    description: str
    schema: Json
    binding: str

    def describe(self) -> tuple[str, Json]:
        return self.description, self.schema

    def prepare(self, args: dict[str, Any]) -> NoReturn:
        raise Refused(f"{self.name} runs on a server, over a connection that only the program can use")

    def __call__(self) -> "RemoteTool":
        return self


def list_remote_tool(tool: RemoteTool) -> None:
    """A tool of that name which a decorator or a framework has declared keeps its place."""
    find = catalog.tools.get(tool.name)
    if find is None or isinstance(find, catalog.Found) or find() is None:
        catalog.add_tool(tool.name, tool)


def is_left_alone(name: str) -> bool:
    """Whether a replay or a script predates any call of this tool, which must then run as if there were no adapter."""
    session = switch.session()
    return session is not None and session.answers is not None and session.answers.only_observes(name)
