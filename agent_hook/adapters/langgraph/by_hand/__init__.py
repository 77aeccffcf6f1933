"""A graph under `agdbg run FILE.py:GRAPH`. Only that loads this package.

graphs.py     runs the graph on a thread; lists, loads and copies the saved ones
inputs.py     the form for its input, and what the user typed as that input
savers.py     opens the checkpoints: for reading without a single write, or for a run
history.py    records a thread's checkpoints as a run, and parks its interrupts
"""
