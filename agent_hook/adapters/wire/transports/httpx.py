"""Watches httpx."""

import httpx

from agent_hook import kit
from agent_hook.adapters.wire.transports.httpx_family import watch

watch(kit.Adapter("httpx", distribution="httpx", tested=">=0.23,<1"), httpx)
