"""Watches httpx2."""

import httpx2

from agent_hook import kit
from agent_hook.adapters.wire.transports.httpx_family import watch

watch(kit.Adapter("httpx2", distribution="httpx2", tested=">=2,<3"), httpx2)
