"""A machine that invokes another, and moves on when that one is done."""

import time

from statemachine import State, StateChart

import agent_hook  # noqa: F401


class Fetch(StateChart):
    asking, got = State(initial=True), State(final=True)
    asking.to(got)


class Job(StateChart):
    idle, loading, done = State(initial=True), State(invoke=Fetch), State(final=True)
    start = idle.to(loading)
    done_invoke_loading = loading.to(done)


job = Job()
job.start()
while not job.is_terminated:
    job.activate_initial_state()
    time.sleep(0.01)
