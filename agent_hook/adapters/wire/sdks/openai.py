"""The `openai` SDK."""

from agent_hook import kit
from agent_hook.adapters.wire.sdks import watch

watch(kit.Adapter("openai", distribution="openai", tested=">=2.44,<4"), "openai")
