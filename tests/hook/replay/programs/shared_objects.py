import dataclasses

import agent_hook


@dataclasses.dataclass
class Order:
    id: int
    tags: list


state = {"orders": [], "last": None, "notes": [], "recent": [{"n": 1}, {"n": 2}]}


@agent_hook.tool
def create(id):
    print("REAL")
    state["orders"].append(order := Order(id, []))
    state["last"] = order
    return {"made": (order, 1)}


@agent_hook.tool
def first():
    return state["orders"][0]


@agent_hook.tool
def keep(note):
    state["notes"].append(note)
    state["recent"][:] = [*state["recent"][1:], {"n": 3}]


with agent_hook.run("r", state=state):
    made = [create(id)["made"][0] for id in (1, 2, 2)]
    for number, order in enumerate([*made, first()]):
        order.tags.append(number)
    oldest = state["recent"][0]
    keep(note := {"text": "a"})
    note["text"] = "b"
    first()
print(state, made, oldest, state["last"] is state["orders"][2] is made[2])
