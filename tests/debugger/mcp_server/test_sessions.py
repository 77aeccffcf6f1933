"""Calls that overlap, time out or meet a fault, without the server around them."""

import contextlib
import dataclasses
import shutil

import anyio
import pytest

from agdbg.console.registry import COMMANDS
from agdbg.mcp_server.sessions import Sessions
from agent_hook.errors import Refused
from tests.harness import PATIENCE
from tests.programs import ONE_RUN, SHOP

pytestmark = pytest.mark.anyio


@contextlib.asynccontextmanager
async def serving():
    async with anyio.create_task_group() as tasks:
        yield Sessions(tasks), tasks
        tasks.cancel_scope.cancel()


async def ask(sessions, target, *lines, timeout=PATIENCE):
    async with sessions.using(str(target)) as session:
        parts, _ = await session.run(list(lines), timeout)
    return "\n".join(line for part in parts for line in (part.heading, *part.data))


async def test_calls_on_several_recordings_at_once_all_answer(lab):
    _, client = lab.record([SHOP, ONE_RUN])
    answers = []

    async def read(number):
        answers.append(await ask(sessions, shutil.copy(client.source.file, lab.folder / f"{number}.jsonl"), "overview"))

    async with serving() as (sessions, _):
        async with anyio.create_task_group() as calls:
            for number in range(3):
                calls.start_soon(read, number)
        with pytest.raises(Refused, match="name it by its pid"):
            await ask(sessions, "ws://", "overview")
    assert [answer.count("find_order(") for answer in answers] == [1, 1, 1]


async def test_a_timeout_or_a_fault_says_what_was_done_and_spares_the_server(lab, monkeypatch):
    program, person = lab.debug([SHOP, ONE_RUN], "tool refund")
    pid = program.pid

    def fail(*_):
        raise RuntimeError("a slip of ours")

    async with serving() as (sessions, tasks):
        monkeypatch.setitem(COMMANDS, "breaks", dataclasses.replace(COMMANDS["breaks"], run=fail))
        said = await ask(sessions, pid, "set args.amount 90", "breaks", "continue")
        assert said.startswith("> set") and "Failed: breaks" in said and said.endswith("Not run: continue")

        async with sessions.using(str(pid)) as session:
            monkeypatch.setattr(session.debugger, "scan", fail)
            monkeypatch.setitem(COMMANDS, "wait", dataclasses.replace(COMMANDS["wait"], run=never))
            said = await ask(sessions, pid, "wait")
        assert "Failed: wait" in said and "a slip of ours" in said
        assert await ask(sessions, pid, "print args.amount") == "> print args.amount\n90.0"

        monkeypatch.setitem(COMMANDS, "py", dataclasses.replace(COMMANDS["py"], run=never))
        assert "may still take effect" in await ask(sessions, pid, "py 1", timeout=0.05)
        tasks.start_soon(ask, sessions, pid, "wait")
        await anyio.wait_all_tasks_blocked()
        assert "Nothing was run" in await ask(sessions, pid, "continue", timeout=0.05)
    person.do("detach")
    assert "refunded 8812 90" in program.finish()


async def never(debugger, text):
    await anyio.sleep_forever()
