"""The `python-statemachine` library, in which each machine has an engine that takes events from two queues.

`topology.py` reads a machine's class, and `machine.py` says how an instance is read and triggered. `seams.py` patches
the sync and the async engine. A listener would not do: it is pickled with the machine, and misses refused events.
"""

from agent_hook.adapters.machines.statemachine import adapter, seams

__all__ = ["adapter", "seams"]
