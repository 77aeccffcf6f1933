"""The contract for state machine libraries. Each machine is a run, each transition a step, and a pause a rest.

An adapter subclasses `WatchedMachine` to say how its library's machines are read and triggered, and makes a `Library`
of that class. Its patches then tell the watched machine what the library is doing:

    watched = library.watch(machine, model)       None while the hook is off
    with watched.working():                       around a trigger; outside it, the machine may come to rest
        with watched.delivering(event, payload):  an event that takes no transition is recorded as refused
            step = watched.transition(...)        once the guards have passed
            step.run(callbacks)                   holds before and after them
            watched.look(step)                    as soon as the state attribute has changed

The rest happens here. A thread in `registry.py` notices machines that have paused, and shows each as idle (`rest.py`).
The user's `send` becomes an `Injection`, which `lock.py` keeps apart from the program's own triggers, and which
`repeating.py` sends again in a replay.

A watched machine has three layers: `view.py` reads it, `recorded.py` keeps its run, and `watched.py` follows its work.

In the subclass, `read_traits` gives the run's name, the state's attribute and whether the machine is async.
`read_chart` gives its states and transitions, `choices` the callbacks that an event could reach, and `trigger` sends an
event.
"""

from agent_hook.kit.statecharts.chart import Chart
from agent_hook.kit.statecharts.library import Library
from agent_hook.kit.statecharts.patching import within
from agent_hook.kit.statecharts.payloads import Callbacks, Payload
from agent_hook.kit.statecharts.transition import Transition
from agent_hook.kit.statecharts.view import Link, Traits
from agent_hook.kit.statecharts.watched import WatchedMachine
from agent_hook.protocol.events import Invoked
from agent_hook.statechart.chart import Active

__all__ = [
    "Active", "Callbacks", "Chart", "Invoked", "Library", "Link", "Payload", "Traits", "Transition",
    "WatchedMachine", "within",
]  # fmt: skip
