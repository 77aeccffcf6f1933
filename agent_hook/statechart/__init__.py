"""What a state machine means, whichever library runs it.

`reading.py` makes a graph of a definition, `chart.py` answers questions about that graph, `moves.py` works out where
an event leads, and `following.py` tracks the active states through a recording.
"""
