"""Tells a request's format from the path of its URL. Every POST comes here, so a format loads only when it is met."""

import functools
import importlib
import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from agent_hook.adapters.wire.dialects import Dialect

_ROUTES = {
    r"/(chat|agents)/completions$": "chat:Chat",
    r"/responses$": "responses:Responses",
    r"/v1/messages$": "messages:Messages",
    r"/model/[^/]*embed[^/]*/invoke$": "plain:Embeddings",
    r"/model/.+/invoke(-with-response-stream)?$": "hosted:OnBedrock",
    r"/anthropic/models/(?!count-tokens).+(:|%3A)(streamR|r)awPredict$": "hosted:OnVertex",
    r"/responses/compact$": "plain:Compaction",
    r"(/embeddings|/(api|v1|v2)/embed|(:|%3A)(embedContent|batchEmbedContents))$": "plain:Embeddings",
    r"(:|%3A)(generateContent|streamGenerateContent)$": "gemini:Gemini",
    r"/model/.+/converse(-stream)?$": "converse:Converse",
    r"/api/chat$": "ollama:OllamaChat",
    r"/api/generate$": "ollama:OllamaGenerate",
}
# Completions without chat, Cohere's chat, Gemini's interactions, and the other makers' own formats on Bedrock.
_OTHER_FORMATS = re.compile(
    r"(/(v1|fim|deployments/[^/]+)/completions|/v[12]/chat|/v1\w*/interactions|/model/.+/invoke[a-z-]*)$"
)
_SESSIONS = re.compile(r"/(v1|openai)/(responses|realtime)$|BidiGenerateContent")


def is_of_another_format(path: str) -> bool:
    return _OTHER_FORMATS.search(path) is not None


def is_of_a_session(path: str) -> bool:
    """For the path of a WebSocket."""
    return _SESSIONS.search(path) is not None


@functools.lru_cache(maxsize=256)
def dialect_for(path: str) -> "Dialect | None":
    place = next((place for pattern, place in _ROUTES.items() if re.search(pattern, path)), None)
    return None if place is None else _load(place)


@functools.cache
def _load(place: str) -> "Dialect":
    module, _, name = place.partition(":")
    dialect: Dialect = getattr(importlib.import_module(f"{__package__}.{module}"), name)()
    return dialect
