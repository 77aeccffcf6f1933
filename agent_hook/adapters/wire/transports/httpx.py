"""Watches httpx."""

import httpx

from agent_hook.adapters.wire.transports.httpx_family import watch

watch(httpx)
