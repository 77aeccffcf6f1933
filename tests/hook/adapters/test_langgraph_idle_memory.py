"""An idle run keeps none of the program's objects alive, and a late `send` works while it has all that it needs."""

import pytest

from agent_hook.errors import Refused
from tests.hook.adapters.langgraph_programs import BASICS, finished, needs_langgraph, piece

pytestmark = needs_langgraph

REQUESTS = piece("idle_requests")


def test_interrupted_runs_let_go_of_what_their_calls_were_given(lab):
    program, client = lab.record([BASICS, REQUESTS])
    assert finished(program) == ["[]"] and len(client.history.runs) == 8


LATE = piece("idle_contexts")


def test_a_late_send_needs_the_objects_in_its_context_to_live(lab):
    program = lab.launch([BASICS, LATE])
    client = lab.attach(program)
    program.printed("waiting\n")
    client.until(lambda: len(client.source.status.holds) == 2)
    kept, freed = (hold.id for hold in client.source.status.holds)
    with pytest.raises(Refused, match=r"let go of options.context.db \(Connection\)"):
        client.do(f"select {freed}", "send resume no")
    client.do(f"select {kept}", "send resume yes")
    program.printed("resumed yes")
    program.type()
    assert finished(program) == ["waiting", "resumed yes ann true"]
