import time

from statemachine import State, StateMachine

import agent_hook


@agent_hook.tool
def refund(amount):
    print("RAN refund")
    if amount > 500:
        raise ValueError("over the limit")
    return f"paid {amount}"


class Order:
    receipt = None

    def pay(self, amount=5):
        self.receipt = refund(amount)


order = Order()


class Flow(StateMachine):
    review, paid = State(initial=True), State()
    approve = review.to(paid, before="pay")
    reopen = paid.to(review)


send = Flow(order).send

while order.state != "paid":  # The debugger sends `approve`.
    time.sleep(0.01)
print(order.receipt)
for event, arguments in [("approve", {}), ("reopen", {}), ("approve", {"amount": 900}), ("approve", {"amount": 50})]:
    try:
        send(event, **arguments)
    except Exception as error:
        print(type(error).__name__)
    print(order.state, order.receipt)
