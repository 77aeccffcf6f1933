"""Notices a model call that is made with `http.client` alone."""

from http.client import HTTPConnection

from agent_hook import kit
from agent_hook.adapters.wire.transports import note_bare_requests

note_bare_requests(kit.Adapter("http.client", distribution="http.client", tested=""), HTTPConnection)
