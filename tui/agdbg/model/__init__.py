"""Events to runs, calls, states and diffs. Nothing here knows of the screen.

The index keeps its numbers in arrays, and packs away the graphs and tallies of old runs, so that a million events fit
in about 300 MB. The detectors and trails follow the index in turns, and a hold's status overtakes the history. So a
hold shows at once behind a long run, and a command waits only for as much as it needs.
"""
