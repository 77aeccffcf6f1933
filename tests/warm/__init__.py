"""Starts test programs by forking a process that has already done their imports.

Importing a framework takes seconds, and a fork takes milliseconds. So the first program that imports, say, LangGraph
starts a server (`server.py`) that imports it once, and every such program is a fork of that server. The fork has its
own pid, session, streams, environment and exit code, and an unused copy of the hook (`hook.py`). `agdbg` commands are
forks too. They run the real command, and only the start of the next Python is imitated (`interpreter.py`).

A warm program differs from a cold one in that its frameworks were imported before the hook was. Tests of import
order, signals and launching therefore start cold: see `COLD_PROGRAMS` in `tests/conftest.py`. To rule this package
out as the cause of a failure, set `TEST_COLD=1`.
"""
