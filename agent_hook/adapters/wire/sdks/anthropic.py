"""The `anthropic` SDK."""

from agent_hook import kit
from agent_hook.adapters.wire.sdks import watch

watch(kit.Adapter("anthropic", distribution="anthropic", tested=">=2,<3"), "anthropic")
