"""Takes each run, step, model call and tool call through its stop points, and records it.

A decorator or an adapter describes a piece of work as a `Spec` (`specs.py`). `placing.py` makes a `Call` of it
(`calls.py`), which is only data: each other module here is one thing that is done with calls.

The way of every call is written once, in `lifecycle.py`, as a generator that does nothing slow itself. It yields what
takes time (a hold, the program's function, a stream's next chunk), and one of the four `drivers.py` carries that out,
by blocking or by awaiting. For `refund(900)` under `break tool refund`:

    begin            `recording.py` writes the start, with the arguments
    before           `stop_points.py` asks the gate, and yields a hold; `interventions.py` serves `set` there
    the function     runs with the edited arguments, unless `return` or a replay's answer (`answers.py`) stands in
    after or error   a second stop point, from which `retry` goes back to the function
    end              `recording.py` writes the outcome

`states.py` and `side_effects.py` follow a run's state, `streams.py` stores chunks, and `waits.py` and `approvals.py`
show a run as idle. `faults.py` decides what happens when the hook itself fails. `position.py` and `questions.py` also
serve a program whose hook is off, so they and this file import nothing heavy.
"""
