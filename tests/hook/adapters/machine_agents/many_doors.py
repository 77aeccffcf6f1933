"""Builds two thousand machines, moves two, and drops them all."""

import gc
import weakref

from statemachine import State, StateMachine
from transitions import Machine

import agent_hook  # noqa: F401


class Door(StateMachine):
    shut, ajar = State(initial=True), State()
    push = shut.to(ajar) | ajar.to(shut)


def doors():
    return [Door(), Machine(states=["shut", "ajar"], initial="shut", transitions=[["push", "shut", "ajar"]])]


kept = [door for _ in range(1000) for door in doors()]
for door in kept[:2]:
    door.log = [[number] for number in range(50)]
    door.push()
input()
references = list(map(weakref.ref, kept))
del kept, door
while any(each() for each in references):
    gc.collect()
print("collected")
input()
