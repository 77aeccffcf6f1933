"""A job with two parallel regions."""

from transitions.extensions import HierarchicalMachine


def region(name):
    states = ["busy", {"name": "over", "final": True}]
    return {"name": name, "children": states, "initial": "busy", "transitions": [[f"end_{name}", "busy", "over"]]}


states = ["idle", {"name": "work", "parallel": [region("gen"), region("test")]}, {"name": "done", "final": True}]
moves = [["start", "idle", "work"], ["stop", "work", "done"]]
job = HierarchicalMachine(states=states, initial="idle", transitions=moves)
job.start()
input()
job.stop()
