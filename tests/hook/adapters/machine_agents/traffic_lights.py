"""Two models of one machine, whose states are an enum."""

import enum
import types

from transitions import Machine

import agent_hook  # noqa: F401


class Light(enum.Enum):
    RED, GREEN = 1, 2


first, second = types.SimpleNamespace(cars=1), types.SimpleNamespace(cars=2)
machine = Machine([first, second], states=Light, initial=Light.RED, name="light", queued=True)
machine.add_transition("go", Light.RED, Light.GREEN)
second.go()
second.to_RED()
machine.set_state(Light.GREEN, second)
machine.remove_model(second)
print(first.go(), first.state, second.state)
