"""The hook's frames leave a decorated function room to call itself."""

import asyncio
import subprocess
import sys

import agent_hook


@agent_hook.tool
def descend(levels: int) -> int:
    return 1 if levels == 1 else 1 + descend(levels - 1)


@agent_hook.tool
async def descend_async(levels: int) -> int:
    return 1 if levels == 1 else 1 + await descend_async(levels - 1)


def test_recursion_has_room_within_the_default_limit(lab):
    """In a new interpreter, whose stack is as empty as a program's."""
    ran = subprocess.run([sys.executable, __file__], capture_output=True, text=True, check=True)
    assert ran.stdout == "167 329\n"


if __name__ == "__main__":
    agent_hook.listen()
    print(descend(167), asyncio.run(descend_async(329)))
