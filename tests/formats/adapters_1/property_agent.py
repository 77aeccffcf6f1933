"""An agent that is its own state, with an attribute behind a property. Format 1 did not record that attribute."""

import agent_hook


class Desk:
    def __init__(self):
        self.orders, self._limit = [], 90

    @property
    def limit(self):
        return self._limit

    @agent_hook.tool
    def refund(self, order):
        self.orders.append(order)
        return "paid"


desk = Desk()
with agent_hook.run("desk", state=desk):
    print(desk.refund(8812), desk.orders, desk.limit)
