"""`agdbg mcp` as a process, with the SDK's own client."""

import contextlib
import os
import re
import signal
import sys
from pathlib import Path

import pytest

from agdbg.console.registry import COMMANDS
from agent_hook.storage.discovery import live_processes
from tests.harness import PATIENCE, eventually
from tests.programs import ONE_RUN, SHOP, TWO_TASKS
from tests.screen import screen

pytestmark = [pytest.mark.stacks, pytest.mark.anyio, pytest.mark.cold]

PAYS = """
import pathlib, agent_hook
agent_hook.tool(lambda: pathlib.Path("paid").touch(), name="pay")()
"""


class Agent:
    def __init__(self, client):
        self.client = client

    async def call(self, tool, *, fails=False, **arguments):
        patience = {"timeout": PATIENCE} if tool in ("launch", "console") else {}
        result = await self.client.call_tool(tool, patience | arguments)
        assert result.is_error == fails, result.content[0].text
        return result.content[0].text

    async def do(self, *commands, **more):
        return await self.call("console", commands=commands, **more)

    async def launch(self, *arguments, **more):
        return await self.call("launch", arguments=arguments, **more)


@contextlib.asynccontextmanager
async def served(lab):
    from mcp import Client, StdioServerParameters  # The README's tests collect this file, and need not pay for that.

    # The shell leaves the server's pid behind.
    words = ["-c", 'echo $$ > server.pid; exec "$0" -m agdbg mcp', sys.executable]
    environment = os.environ | {"EDITOR": "touch edited"}
    async with Client(StdioServerParameters(command="sh", args=words, env=environment, cwd=lab.folder)) as client:
        yield Agent(client)


async def test_the_tools_are_annotated_and_described_by_the_registry(lab):
    async with served(lab) as agent:
        tools = {each.name: each for each in (await agent.client.list_tools()).tools}
        assert "No agent is live" in await agent.call("targets")
        assert "no agent is listening" in await agent.do("holds", fails=True)
        assert "| there is no script gone.py" in await agent.launch("gone.py", fails=True)
        assert "No such option" in await agent.launch("--help", fails=True)
        assert "there is no folder" in await agent.launch("app.py", cwd="gone", fails=True)
        assert "exited with code 3" in await agent.launch("--", "sh", "-c", "exit 3")
    assert {name for name, each in tools.items() if each.annotations.read_only_hint} == {"targets", "overview", "more"}
    assert {name for name, each in tools.items() if each.annotations.destructive_hint} == {"launch", "console"}
    assert COMMANDS["break"].summary in tools["console"].description
    assert tools["overview"].description == COMMANDS["overview"].summary
    assert max(len(each.description) for each in tools.values()) <= 2048


async def test_hold_edit_and_replay_while_a_person_watches(lab):
    lab.write([SHOP, ONE_RUN], "shop/agent.py")
    async with served(lab) as agent:
        said = await agent.launch("--break", "tool refund", "agent.py", cwd="shop")
        assert said.count("before tool refund") == 1 and said.endswith("Target launch-1: held at hold 1.")
        assert "no editor" in await agent.do("edit", fails=True) and not (lab.folder / "edited").exists()
        said = await agent.do("set args.amount lots", "continue", fails=True)
        assert "Not run: continue" in said and said.endswith("held at hold 1.")
        assert "yes=true" in await agent.do("fork 3", fails=True)
        await agent.do("find triage")
        assert "| 900" in await agent.do("print args.amount")

        (process,) = live_processes()
        assert f"| {process.pid}  agent.py  held" in await agent.call("targets")
        async with screen(type("Launched", (), {"announcement": lambda: process})) as person:
            await person.shows("HELD")
            await agent.do("break tool other", "input hunter2", target=str(process.pid))
            await person.shows("coding agent> break tool other", "coding agent> input …")
            await agent.do("export recording kept.jsonl")
            await person.shows("coding agent> export recording kept.jsonl")
            await agent.do("set args.amount 90")
            await person.shows("coding agent> set args.amount 90")
            said = await agent.do("continue", "wait")
            await person.shows("coding agent> continue")
        assert "| refunded 8812 90.0" in said and said.endswith("exited with code 0.")

        assert "set args.amount" in await agent.call("overview", target="last")
        said = await agent.launch("--replay", "last", "--verify", "agent.py", cwd="shop")
        assert "no divergence" in said and "was seen" not in said
        fork = (
            "--replay",
            "last",
            "--live-from",
            re.search(r"(\d+) +. find_order", await agent.do("overview", target="last"))[1],
        )
        said = await agent.launch(*fork, "agent.py", cwd="shop", fails=True)
        assert "may now run again" in said and "yes=true" in said and not live_processes()
        assert "before tool find_order" in await agent.launch(*fork, "agent.py", cwd="shop", yes=True)


async def test_a_program_has_its_own_streams_and_waiting_ends(lab):
    lab.write("""
        print('{"jsonrpc": "2.0", "id": 3, "result": {}}', *range(5000), sep="\\n")
        print("got", input())
    """)
    async with served(lab) as agent:
        said = await agent.launch("agent.py", timeout=0.2, fails=True)
        assert "Timed out after 0.2 s" in said and "Not run: overview" in said and said.endswith("running.")
        said += await agent.do("input hello", "wait")  # Either may bring the long output.
        assert "| got hello" in said and "`output LINES` has more" in said
        said = await agent.do("output 9999")
        assert '| {"jsonrpc"' in said and len(said) < 8500
        part, line = map(int, re.search(r"more\(part=(\d+), line=(\d+)\)", said).groups())
        last_shown = int(re.findall(r"^\| (\d+)$", said, re.MULTILINE)[-1])
        assert (await agent.call("more", part=part, line=line)).splitlines()[1] == f"| {last_shown + 1}"
        assert "| got again" in await agent.do("restart", "input again", "wait")


async def test_a_change_never_reaches_a_hold_that_the_agent_has_not_seen(lab):
    program, person = lab.debug(TWO_TASKS, "tool fetch if args.n == 0 and args.who != 'main'")
    person.holds(2)
    async with served(lab) as agent:
        assert "held at hold 1" in await agent.do("set args.n 5")
        person.do("continue")
        assert "hold 1 has gone" in await agent.do("set args.n 7", fails=True)
    person.do("detach")
    assert "fetched b 0" in program.finish()


@pytest.mark.parametrize("ending", ["closed", "killed"])
async def test_a_launched_program_ends_with_the_server_and_its_held_call_does_not_run(lab, ending):
    lab.write(PAYS)
    async with served(lab) as agent:
        assert "held at hold 1" in await agent.launch("--break", "tool pay", "agent.py")
        if ending == "killed":
            os.kill(int(Path(lab.folder, "server.pid").read_text()), signal.SIGKILL)
        else:
            assert "was ended by signal" in await agent.do("kill")
            assert "held at hold 1" in await agent.do("restart", "wait")
    eventually(lambda: not live_processes(), "the program to end")
    assert not (lab.folder / "paid").exists()
