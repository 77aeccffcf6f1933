"""Decides whether a stop point holds, and blocks the program while it does.

`machine.py` is pure: from the breakpoints (`breakpoints.py`) and the steps in progress (`stepping.py`) it gives a
decision for each `Stop`. `gate.py` puts a lock around it and opens the hold, on which the program waits in
`waiting.py`. A hold serves the user's commands on the program's own thread, until one of them gives a `Verdict`.
"""
