"""A machine that gives up on its question after an hour. The tests rewrite `IS_ASYNC`."""

from statemachine import State, StateMachine

import agent_hook  # noqa: F401

IS_ASYNC = False


class Ask(StateMachine):
    idle, asking, done = State(initial=True), State(), State(final=True)
    ask = idle.to(asking)
    answer = asking.to(idle, cond=lambda sure: sure)
    give_up = asking.to(done)

    if IS_ASYNC:

        async def on_enter_asking(self):
            await self.send("give_up", delay=3_600_000, send_id="patience")

    else:

        def on_enter_asking(self):
            self.send("give_up", delay=3_600_000, send_id="patience")

    def on_exit_asking(self):
        self.cancel_event("patience")


machine = Ask()
machine.ask()
print("answered")
input()
print(machine.give_up(), machine.is_terminated)
