"""Turns live objects into redacted JSON, and the user's edits back into live objects.

`walk.py` reads a value within fixed limits, and runs none of the program's code. It leaves a shadow (`shadows.py`), so
that the next walk of a growing conversation skips what it has seen, and `tracker.py` writes the difference. Every text
passes `redact.py`. In the other direction, `edits.py` builds a value of the declared type and puts it at a path.
"""
