"""Messages, beta too, on the `anthropic` client."""

import anthropic

from agent_hook.adapters.clients.dialects.messages import Messages
from agent_hook.adapters.clients.seams import abilities_of, watch_requests

ABILITIES = abilities_of("anthropic")


def install() -> None:
    watch_requests(anthropic, ABILITIES, {"/v1/messages": Messages()})
