"""With the hook on, a warning names the same line as without it."""

import re

from tests.hook.adapters.langgraph_programs import BASICS, needs_langgraph

SHOWING = """
import asyncio, pickle, warnings
import agent_hook
warnings.showwarning = lambda message, category, file, line, *_: print(category.__name__, file, line)
"""

DECORATED = """
@agent_hook.tool
def old(level):
    warnings.warn(f"old {level}", DeprecationWarning, stacklevel=level)

@agent_hook.tool
async def old_async():
    warnings.warn("old", DeprecationWarning, stacklevel=2)

@agent_hook.step
def work():
    for level in (1, 2, 3):
        old(level)

async def main():
    await old_async()

work()
asyncio.run(main())
assert pickle.loads(pickle.dumps(warnings.warn)) is warnings.warn
"""

IN_A_LIBRARY = """
graph = chain(Log, ("only", lambda _: {"amount": 1}))
graph.step_timeout = 5
graph.invoke({})
list(graph.stream({}))
"""


def shown_alike(lab, source):
    plain = lab.start([re.sub(r"@agent_hook.*", "", piece) for piece in source])
    plain.finish()
    hooked, _ = lab.record(source)
    assert hooked.stdout == plain.stdout
    return plain.stdout.splitlines()


def test_a_decorated_functions_warning_names_its_caller(lab):
    assert len(shown_alike(lab, [SHOWING, DECORATED])) == 4


@needs_langgraph
def test_a_librarys_warning_names_the_program(lab):
    shown = shown_alike(lab, [BASICS, SHOWING, IN_A_LIBRARY])
    assert len(shown) == 2 and all("agent.py" in line for line in shown)
