"""Pieces of LangGraph programs that know nothing of agdbg."""

import importlib.util
import re
from pathlib import Path

import pytest

needs_langgraph = pytest.mark.skipif(
    not all(map(importlib.util.find_spec, ("langgraph", "langchain"))), reason="langgraph or langchain is not installed"
)

both_ways = pytest.mark.parametrize("way", ["sync", "async"])
RUN = {
    "sync": "run = lambda graph, *given: graph.invoke(*given)",
    "async": "run = lambda graph, *given: asyncio.run(graph.ainvoke(*given))",
}


def piece(name):
    """A file of `langgraph_agents/`. A test joins several into one program, so their imports of each other go."""
    source = (Path(__file__).with_name("langgraph_agents") / f"{name}.py").read_text()
    return re.sub(r"^from tests\.\S+ import (\([^)]*\)|.*)\n", "", source, flags=re.MULTILINE)


BASICS = piece("basics")

AGENT = piece("agent")


def lines(program, word=None):
    """What the program has printed; with `word`, the rest of each line that starts with it."""
    printed = program.stdout.splitlines()
    return printed if word is None else [line[len(word) + 1 :] for line in printed if line.startswith(f"{word} ")]


def finished(program):
    program.finish()
    assert "The program goes on" not in program.stderr and "Traceback" not in program.stderr, program.stderr
    return lines(program)
