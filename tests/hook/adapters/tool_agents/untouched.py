"""Uses a bound function in other ways than for the model's request."""

import inspect
import pickle
import subprocess
import sys

import cloudpickle
from talk import converse

FEE = 1
ELSEWHERE = "import pickle, sys; sys.modules['agent_hook'] = None; print(pickle.load(sys.stdin.buffer)('far', 5))"


def refund(order: str, amount: float = 2) -> str:
    return f"paid={amount - FEE}"


def looks():
    return inspect.getsource(refund), inspect.signature(refund), pickle.loads(pickle.dumps(refund))


def carry_out(**args):
    assert looks() == BEFORE
    subprocess.run(
        [sys.executable, "-IS", "-c", f"import sys; sys.path = {sys.path}; {ELSEWHERE}"],
        input=cloudpickle.dumps(refund),
        check=True,
    )
    result = refund(**args)
    refund("the program's own", 3)
    return result


BEFORE, CODE = looks(), refund.__code__
refund("8812", 900)
converse(carry_out)
refund("8812", 900)
assert refund.__code__ is CODE
