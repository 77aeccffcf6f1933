"""Chat completions and Responses, on the `openai` client."""

import openai

from agent_hook.adapters.clients.dialects.chat import Chat
from agent_hook.adapters.clients.dialects.responses import Responses
from agent_hook.adapters.clients.seams import abilities_of, watch_requests

ABILITIES = abilities_of("openai")


def install() -> None:
    watch_requests(openai, ABILITIES, {"/chat/completions": Chat(), "/responses": Responses()})
