"""`start` on the frameworks that live in environments of their own."""

import json

import pytest

from tests.environments import DREADNODE_PYTHON, ENVS
from tests.provider import Provider
from tests.starter.imported import REFUNDING, check_turns, imported

CREWS = ENVS / "stacks-crews/bin/python"
PYTHONS = {"adk": ENVS / "stacks-general/bin/python", "crewai": CREWS, "strands": CREWS, "dreadnode": DREADNODE_PYTHON}
pytestmark = pytest.mark.usefixtures("stack")


@pytest.mark.parametrize("maker", PYTHONS)
def test_an_agent_takes_turns(lab, maker):
    check_turns(lab, maker, PYTHONS[maker])


@pytest.mark.parametrize("maker", ["crew", "flow", "swarm"])
def test_a_team_is_started_with_its_input(lab, maker):
    provider = lab.enter_context(Provider(REFUNDING))
    program, client = imported(lab, f"chat.py:{maker}()", python=CREWS, env=provider.env)
    assert '"Paid."' in client.do("start Refund A7.", "wait")
    assert "Refund A7." in json.dumps(provider.requests[0]) and "RAN 900" in program.stdout
