"""Chat completions and Responses, on the `openai` client."""

import openai

from agent_hook import kit
from agent_hook.adapters.wire.dialects.chat import Chat
from agent_hook.adapters.wire.dialects.responses import Responses
from agent_hook.adapters.wire.seams import watch_requests

adapter = kit.Adapter("openai", distribution="openai", tested=">=2.44,<4")
watch_requests(adapter, openai, {"/chat/completions": Chat(), "/responses": Responses()})
