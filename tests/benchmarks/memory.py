"""The agent's own memory over a million calls, each with a result never seen before.

A result has 1 KB, and the figure is the peak resident size.
"""

from tests.benchmarks.agents import memory_after
from tests.benchmarks.measuring import Row, in_child


def rows():
    early, late = in_child(memory_after, 100_000, 1_000_000)
    yield Row("The agent's peak memory after 1,000,000 calls", late, early, "after 100,000", 1.05, "B")
