"""A job with two parallel regions."""

from statemachine import State, StateChart


class Job(StateChart):
    idle = State(initial=True)

    class work(State.Parallel):
        class gen(State.Compound):
            busy, over = State(initial=True, value="g1"), State(final=True, value="g2")
            end_gen = busy.to(over)

        class test(State.Compound):
            checking, checked = State(initial=True), State(final=True)
            end_test = checking.to(checked)

    done = State(final=True)
    start = idle.to(work)
    stop = work.to(done)


job = Job()
job.start()
input()
job.stop()
