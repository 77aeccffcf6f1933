"""What a program calls: the decorators, `run`, `wait_for_event`, and marks such as `emit`.

`import agent_hook` loads `decorators.py`, `runs.py`, `idle.py` and `marks.py`, which work with the hook off and so stay
light. Once it is on, `functions.py` and `run_records.py` describe the same work to the engine.
"""
