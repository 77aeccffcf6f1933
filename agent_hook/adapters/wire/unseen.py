"""Requests to a model that cannot be recorded, and so must not pass a breakpoint in silence."""

from agent_hook.adapters.wire.dialects import Dialect
from agent_hook.adapters.wire.exchange import Exchange
from agent_hook.adapters.wire.framings import parsed
from agent_hook.kit.turns import note_unseen

_PROMPT_KEYS = {"prompt", "messages", "message", "input"}
_WAY_OUT = "put it in an @agent_hook.model function"


def note_body(exchange: Exchange) -> None:
    if exchange.may_be_json:
        note_unseen(f"agdbg cannot read a request to a model whose body is a file, an iterator or packed; {_WAY_OUT}")


def note_format(exchange: Exchange) -> None:
    body = parsed(exchange.content)
    is_for_bedrock = exchange.is_signed or "bedrock" in exchange.address.netloc
    if isinstance(body, dict) and (is_for_bedrock or ("model" in body and body.keys() & _PROMPT_KEYS)):
        ending = "/".join(exchange.address.path.split("/")[-2:])
        note_unseen(f"agdbg cannot read the format of a request to a model at …/{ending}; {_WAY_OUT}")


def note_library(library: str, dialect: Dialect, content: object) -> None:
    body = parsed(content) if isinstance(content, bytes | str) else None
    if isinstance(body, dict) and dialect.accepts(body):
        note_unseen(f"agdbg cannot read a request to a model that is sent with {library} alone; {_WAY_OUT}")


def note_raw_socket(dialect: Dialect | None, content: bytes) -> None:
    """The body may come in a later write. Only a whole one can show that the path is another service's."""
    if dialect is None or not isinstance(body := parsed(content), dict) or dialect.accepts(body):
        note_unseen(f"agdbg cannot read a request to a model that is written straight to a socket; {_WAY_OUT}")


def note_compressed_reply() -> None:
    note_unseen("agdbg cannot read a model's reply that the program takes still compressed")


def note_background_reply() -> None:
    note_unseen("agdbg cannot read the tool calls of a response that is made in the background")
