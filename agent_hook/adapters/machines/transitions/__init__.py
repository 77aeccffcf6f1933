"""The `transitions` library, in which one machine moves any number of models.

`topology.py` reads a machine's states and transitions, and `model.py` says how a model is read and triggered.
`seams.py` patches the core, and `extensions.py` the hierarchical and async machines, once the program imports those.
The library's own callbacks would not do: they are pickled with the machine, and miss the events that it refuses.
"""

from agent_hook.adapters.machines.transitions import adapter, seams

__all__ = ["adapter", "seams"]
