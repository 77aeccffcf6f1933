"""Watches httpx."""

import httpx

from agent_hook.adapters.wire.transports import adapter_for
from agent_hook.adapters.wire.transports.httpx_family import watch

watch(adapter_for("httpx"), httpx)
