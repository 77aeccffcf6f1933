"""Watches httpx2."""

import httpx2

from agent_hook.adapters.wire.transports.httpx_family import watch

watch(httpx2)
