"""The vocabulary that the hook and the debugger share. Nothing here does I/O.

A recording is a sequence of `events.py`, and a client answers with `commands.py`. Both carry plain JSON, in which
`values.py` marks what was redacted or cut, `paths.py` names a part, and `deltas.py` gives one value as a change to
another. `conversation.py` and `replies.py` read the providers' message shapes.
"""
