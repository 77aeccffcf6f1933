"""What is left in the terminal once the screen has closed."""

import pytest

from agdbg.ui.leaving import last_words
from agent_hook.storage import process_lineage
from tests.harness import eventually
from tests.programs import ONE_RUN, SHOP


@pytest.mark.parametrize(("parents", "ending"), [("", "--pytest"), ("1.000-0a1b2c3d", "--pytest -- COMMAND")])
def test_the_hint_to_export_asks_for_a_command_only_for_a_worker(lab, parents, ending):
    program = lab.start([SHOP, "input()", ONE_RUN], env={"AGDBG": "1", process_lineage.VARIABLE: parents})
    client = lab.attach(program)
    program.type()
    program.finish()
    eventually(lambda: client.source.condition == "exited")
    words = last_words(client.debugger, [])
    assert words.endswith(ending) and ("To replay it" in words) == (not parents)
