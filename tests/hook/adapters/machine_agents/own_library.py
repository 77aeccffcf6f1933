"""A state machine library that agdbg does not know, with an adapter that uses only the public contract."""

from agent_hook import kit
from agent_hook.kit import statecharts


class Turnstile:
    MOVES = (("locked", "coin", "open"), ("open", "push", "locked"))

    def __init__(self):
        self.position, self.takings = "locked", 0

    def fire(self, event, **payload):
        for source, name, target in self.MOVES:
            if (source, name) == (self.position, event):
                return self.move(event, target, payload)
        return None

    def move(self, event, target, payload):
        self.position = target
        self.collect(**payload)

    def collect(self, cents: int = 0):
        self.takings += cents


class WatchedTurnstile(statecharts.WatchedMachine):
    def read_traits(self):
        return statecharts.Traits("Turnstile", "position", is_async=False)

    def read_chart(self):
        chart = statecharts.Chart()
        for source, event, target in Turnstile.MOVES:
            chart.add_state(kit.Node(id=source, name=source, initial=source == "locked"), source)
            chart.add_transition(kit.Edge(source=source, target=target, event=event), event)
        return chart

    def choices(self, active, event):
        return [statecharts.Callbacks([self.machine().collect])] if event in self.chart.accepted(active) else []

    def trigger(self, event, payload):
        return self.machine().fire(event, **payload.kwargs)


adapter = kit.Adapter("Turnstile", distribution="turnstile", tested=">=1")
library = statecharts.Library("turnstile", WatchedTurnstile)


@adapter.patch(Turnstile, "fire", without="follow its machines")
@statecharts.within
def follow_event(machine, event, **payload):
    if watched := library.watch(machine, machine):
        yield watched.working()
        yield watched.delivering(event, statecharts.Payload(kwargs=payload))


@adapter.patch(Turnstile, "move", without="follow its machines")
def follow_transition(original):
    def move(machine, event, target, payload):
        watched, given = library.find(machine, machine), statecharts.Payload(kwargs=payload)
        step = watched and watched.transition(machine.position, [target], event, given)
        if not step:
            return original(machine, event, target, payload)
        return step.run(lambda: original(machine, event, target, (step.edited_payload() or given).kwargs))

    return move


turnstile = Turnstile()
turnstile.fire("push")
turnstile.fire("coin", cents=50)
if not kit.is_replaying():
    input()
turnstile.fire("coin", cents=5)
print(turnstile.position, turnstile.takings)
