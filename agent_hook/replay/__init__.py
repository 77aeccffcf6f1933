"""Answers a program's calls from a recording, or from a test's script, instead of running them.

The engine asks at every stop point. `replayer.py` then finds the recorded call (`matching.py`) and compares its input
(`comparison.py`). `answering.py` waits for its turn among calls that ran side by side (`pacing.py`), repeats its
changes to the state (`state_changes.py`), and gives its answer. Anything else is a divergence, which holds or stops
the program. `preflight.py` refuses what could not be replayed, `seal.py` stops other connections, and `verdict.py`
says what was compared. None of this is loaded unless a replay is asked for.
"""
