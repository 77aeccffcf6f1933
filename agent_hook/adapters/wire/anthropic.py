"""Messages, beta too, on the `anthropic` client."""

import anthropic

from agent_hook import kit
from agent_hook.adapters.wire.dialects.messages import Messages
from agent_hook.adapters.wire.seams import watch_requests

adapter = kit.Adapter("anthropic", distribution="anthropic", tested=">=2,<3")
watch_requests(adapter, anthropic, {"/v1/messages": Messages()})
