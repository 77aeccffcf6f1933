"""Names the supported versions, before anything of the library is imported."""

from agent_hook import kit

# Earlier releases process events in one long method, which has no place to tell them apart or to wait for a timer.
adapter = kit.Adapter("python-statemachine", distribution="python-statemachine", tested=">=3.2.2,<4")
