"""Tells of gevent's sockets, whose sends pass none of the standard library's methods that `sockets.py` watches."""

from agent_hook.kit.unseen import note_risk

note_risk("model", "a request that is written to one of gevent's sockets without a supported HTTP client")
