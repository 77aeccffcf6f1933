"""Anthropic's messages as Bedrock and Vertex serve them, with the model's name in the path."""

from urllib.parse import unquote

from agent_hook.adapters.wire.dialects import Object
from agent_hook.adapters.wire.dialects.messages import Messages


class OnBedrock(Messages):
    framing = "eventstream"

    def accepts(self, request: Object) -> bool:
        return "anthropic_version" in request and "messages" in request

    def model(self, path: str, request: Object) -> str:
        return unquote(path.partition("/model/")[2].rpartition("/")[0])

    def streams(self, path: str, request: Object) -> bool:
        return path.endswith("-stream")


class OnVertex(Messages):
    def model(self, path: str, request: Object) -> str:
        return unquote(path).rpartition("/")[2].rpartition(":")[0]
