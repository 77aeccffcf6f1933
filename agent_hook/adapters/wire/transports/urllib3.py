"""Notices a model call that is made with urllib3 alone."""

from urllib3.connection import HTTPConnection

from agent_hook.adapters.wire.transports import adapter_for, note_bare_requests

note_bare_requests(adapter_for("urllib3"), HTTPConnection)
