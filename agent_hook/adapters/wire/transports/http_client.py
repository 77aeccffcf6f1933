"""Notices a model call that is made with `http.client` alone."""

from http.client import HTTPConnection

from agent_hook.adapters.wire.transports import adapter_for, note_bare_requests

note_bare_requests(adapter_for("http.client"), HTTPConnection)
