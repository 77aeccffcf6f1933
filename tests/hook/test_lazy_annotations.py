import sys

# Before Python 3.14 the same annotations are lazy only by this import.
LAZY = "" if sys.version_info >= (3, 14) else "from __future__ import annotations"
PROGRAM = """
import dataclasses, typing, agent_hook
if typing.TYPE_CHECKING:
    from decimal import Decimal

@dataclasses.dataclass
class State:
    tries: int = 0
    total: Decimal | None = None

@agent_hook.tool
def refund(order: int, amount: Decimal) -> dict:
    print("really ran")
    return {"order": order, "amount": amount}

state = State()
with agent_hook.run("support", state=state):
    print(refund(8812, 9), state)
"""


def test_a_tool_with_an_annotation_for_type_checkers_is_held_and_edited(lab):
    program, client = lab.debug([LAZY, PROGRAM], "tool refund")
    assert "integer" in client.refusal("set args.order [1]")
    assert "integer" in client.refusal("set state.tries [1]")
    client.do("set args.amount 5", "set state.total 3", "continue")
    assert "{'order': 8812, 'amount': 5} State(tries=0, total=3)" in program.finish()
    assert "NameError" not in program.stderr


def test_it_is_answered_from_its_recording(lab):
    assert "really ran" in lab.launch([LAZY, PROGRAM]).finish()
    replayed = lab.agdbg("run", "--replay", "last", "--verify", "agent.py")
    assert "'amount': 9" in replayed.stdout and "really ran" not in replayed.stdout
