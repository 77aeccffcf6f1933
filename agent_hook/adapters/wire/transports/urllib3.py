"""Notices a model call that is made with urllib3 alone."""

from urllib3.connection import HTTPConnection

from agent_hook import kit
from agent_hook.adapters.wire.transports import note_bare_requests

note_bare_requests(kit.Adapter("urllib3", distribution="urllib3", tested=""), HTTPConnection)
