"""`agdbg run` on programs that use Stately's stock clients."""

import json
import os
import sys

import pytest

from agdbg.sources.recording import recordings
from agent_hook.storage.discovery import live_processes
from tests.debugger.xstate import programs as js
from tests.harness import AGDBG
from tests.terminal import Terminal

pytestmark = js.needs_packages

AT_ONCE = """
    import { createActor, createMachine } from "xstate";
    const machine = createMachine({ id: "brief", initial: "a",
      states: { a: { after: { 1: "b" } }, b: { type: "final" } } });
"""


def tell(program, *events):
    for event in events:
        program.type(json.dumps({"type": event} if isinstance(event, str) else event))


def refusals(client):
    return [(each.first.event, each.first.cause) for each in client.calls("refusal")]


def moves(client, run):
    return [
        (each.first.event, sorted(each.first.active)) for each in client.calls("enter") if each.entry.run.name == run
    ]


@pytest.mark.parametrize("inspector", [js.DEFAULT_INSPECT, js.SDK_WITH_CONTEXT], ids=["inspect", "sdk"])
def test_a_stock_client_is_shown_whole_and_cannot_be_controlled(lab, inspector):
    program = js.launch(lab, inspector, js.V5, js.RUN)
    client = lab.attach(program)
    assert "read-only" in client.do("wait")
    assert set(client.debugger.hold.accepts) == {"APPROVE", "REJECT", "NOTE"}
    assert [(row["pid"], row["name"], row["status"]) for row in lab.agdbg_json("ps")] == [
        (program.pid, "agent.mjs", "idle")
    ]
    for line in ("send NOTE", "pause", "continue", "break tool llm", "abort", "set state.notes 5", "call llm"):
        assert "cannot be controlled" in client.refusal(line), line
    assert "cannot be replayed" in client.refusal("fork 1")
    assert "APPROVE [isSigned]" in client.do("reach done")

    tell(program, "NOPE", "REJECT", {"type": "APPROVE", "by": {"name": "bob"}}, "NOTE")
    tell(program, {"type": "APPROVE", "by": {"name": "ada"}})
    client.until(lambda: any(each.name == "publish" for each in client.history.tool_calls))
    client.until(lambda: not client.source.status.holds)  # The status follows the events.
    assert "cannot be controlled" in client.refusal("send CANCEL")
    tell(program, "CANCEL")
    assert '"notes":1' in program.finish()
    client.until(lambda: client.source.is_over)
    assert client.source.condition == "exited"

    assert [row for row in client.outline() if row.split()[0] in ("run", "tool")] == [
        "run writer ok",
        "  tool llm ok",
        "  tool search error",
        "  run critic ok",
        "  tool publish cancelled",
    ]
    llm = client.calls("tool")[0]
    assert (llm.args, llm.result) == ({"topic": "owls"}, "about owls")
    assert client.calls("run")[1].result == {"score": 7}
    assert moves(client, "writer") == [
        (None, ["work.facts.asking", "work.text.asking"]),
        ("done", ["work.facts.asking", "work.text.ok"]),
        ("error", ["judge"]),
        ("done", ["review"]),
        ("APPROVE", ["publishing"]),
        ("CANCEL", ["done"]),
    ]
    assert moves(client, "critic") == [(None, ["reading"]), ("after 1", ["judged"])]
    assert refusals(client) == [
        ("NOPE", "unknown-event"),
        ("REJECT", "rejected-by-guard"),
        ("APPROVE", "rejected-by-guard"),
    ]
    assert client.calls("fault") == []
    trail = client.history.runs[0].state_trail
    assert trail.nodes["work"].parallel and trail.nodes["work.text.ok"].final
    assert set(trail.edges) == set(trail.chart.edges), "no edge had to be learned"

    file = client.source.file
    assert "hunter2" not in file.read_text()
    assert 'draft  null → "about owls"' in lab.agdbg("log", "--diffs", file).stdout
    assert "decision-exhausted" in lab.agdbg("check", file, code=1).stdout
    problems = [json.loads(line) for line in lab.agdbg("lint", file, "--json", code=1).stdout.splitlines()]
    assert [(each["code"], each["path"]) for each in problems] == [("invoke-without-on-error", "judge")]


def test_xstate_6_has_its_hidden_transitions_learned_with_no_false_alarm(lab):
    program = js.launch(lab, js.STOCK_SDK, js.V6, js.RUN)
    client = lab.attach(program)
    client.do("wait")
    tell(program, {"type": "APPROVE", "by": "bob"}, {"type": "APPROVE", "by": "ada"})
    program.finish()
    client.until(lambda: client.source.is_over)
    assert [active for _, active in moves(client, "writer")] == [["draft"], ["judge"], ["review"], ["done"]]
    assert moves(client, "critic")[-1] == ("after 1", ["judged"])
    assert [(each.args, each.result) for each in client.calls("tool")] == [({"topic": "owls"}, "about owls")]
    assert [each.entry.status for each in client.calls("run")] == ["ok", "ok"]
    assert [event for event, _ in refusals(client)] == ["APPROVE"]
    assert ("review", "done", "APPROVE") in {
        (edge.source, edge.target, edge.event) for edge in client.history.runs[0].state_trail.edges
    }
    lab.agdbg("lint", client.source.file)


def test_a_machine_deeper_than_the_client_sends_is_still_followed(lab):
    deep = """
        import { createActor, createMachine } from "xstate";
        let inner = { initial: "x",
          states: { x: { on: { GO: "y", END: "#deep.over" } }, y: { on: { END: "#deep.over" } } } };
        for (const name of "edcba") inner = { initial: name, states: { [name]: inner } };
        const machine = createMachine({ id: "deep", initial: "a",
          states: { ...inner.states, over: { type: "final" } } });
    """
    program = js.launch(lab, js.ADDRESSED_INSPECT, deep, js.RUN)
    tell(program, "GO", "END")
    program.finish()
    client = js.finished_recording(lab)
    assert [active for _, active in moves(client, "deep")] == [["a.b.c.d.e.x"], ["a.b.c.d.e.y"], ["over"]]
    assert "serializationDepthLimit" in client.calls("fault")[0].entry.name
    lab.agdbg("lint", client.source.file)


def test_an_actor_that_was_already_running_is_shown_where_it_is(lab):
    late = """
        const actor = createActor(machine).start();
        await new Promise((resolve) => actor.subscribe((now) => now.matches("review") && resolve()));
        inspector.attach(actor);
    """
    client = lab.attach(js.launch(lab, js.STOCK_SDK, js.V5, late))
    assert "APPROVE" in client.do("wait")
    assert moves(client, "writer") == [(None, ["review"])]


@pytest.mark.parametrize(
    "command", [["--", "npm", "start"], ["--", "npx", "--no", "tsx", "agent.mts"], ["agent.mjs"]], ids=lambda c: c[-1]
)
def test_a_wrapper_is_followed_and_the_exit_code_kept(lab, command):
    source = js.write(lab, js.DEFAULT_INSPECT, AT_ONCE, js.RUN, "process.exitCode = 3;").read_text()
    lab.write(source + "const typed: number = 1;", "agent.mts")
    lab.write('{"scripts": {"start": "node agent.mjs"}}', "package.json")
    quiet = {"npm_config_offline": "true", "npm_config_update_notifier": "false", "npm_config_cache": str(lab.folder)}
    done = lab.agdbg("run", "--no-ui", *command, code=3, env=quiet)
    assert "finished" in done.stdout and "agdbg" not in done.stderr
    assert moves(js.finished_recording(lab), "brief")[-1] == ("after 1", ["b"])


def test_the_programs_own_use_of_that_port_is_left_alone_and_no_browser_opens(lab):
    opener = lab.write("#!/bin/sh\necho $1 >> opened\n", "bin/xdg-open")
    opener.chmod(0o755)
    own = """
        new WebSocket("ws://localhost:8080").on("error", (error) => console.log(error.message));
        const { spawn } = process.getBuiltinModule("node:child_process");
        for (const page of [inspector.inspectorUrl, "own-page"])
          await new Promise((resolve) => spawn("xdg-open", [page]).on("exit", resolve));
        process.exit(0);
    """
    path = f"{opener.parent}{os.pathsep}{os.environ['PATH']}"
    done = lab.agdbg("run", "--no-ui", "--", "node", js.write(lab, js.STOCK_SDK, own), env={"PATH": path})
    assert "fenced: localhost:8080" in done.stdout
    assert (lab.folder / "opened").read_text() == "own-page\n"


def test_what_cannot_be_honoured_is_never_ignored(lab):
    script = js.write(lab, js.STOCK_SDK, AT_ONCE, js.RUN)
    for options in (["--pause"], ["--break", "tool llm"], ["--replay", "old.jsonl"]):
        done = lab.agdbg("run", "--no-ui", *options, "--", "node", script, code=2)
        assert f"{options[0]} cannot be honoured" in done.stderr and not done.stdout
    done = lab.agdbg("run", "--no-ui", "--pause", "--", "sh", "-c", f"node {script}")
    assert "do not apply to a JavaScript program" in done.stderr
    assert "no inspector connected" in lab.agdbg("run", "--no-ui", "--", "node", "-e", "0").stderr


def test_a_python_program_gets_no_listener_and_no_second_process(lab):
    script = lab.write("import os; print('url' * ('STATELY_INSPECT_URL' in os.environ), 'ready'); input()")
    for command, listens in (
        ([sys.executable, script], False),
        (["sh", "-c", f"exec {sys.executable} {script}"], True),
    ):
        program = lab.spawn([*AGDBG, "run", "--no-ui", "--", *command])
        program.printed("ready")
        assert ("url" in program.stdout) == listens
        assert [each.name for each in live_processes()] == ["agent.py"]
        program.type()
        program.finish()
        (said,) = program.stderr.splitlines()
        assert "no model call, tool call or step was seen" in said
    assert len(recordings()) == 2


def test_the_screen_draws_the_machine_says_read_only_and_restarts(lab):
    script = js.write(lab, js.DEFAULT_INSPECT, js.V5, js.RUN)
    screen = lab.enter_context(Terminal(lab, "run", "--", "node", script, size=(170, 50)))
    screen.shows("IDLE", "READ-ONLY", "publishing", "cannot be controlled")
    screen.type(":restart\r")
    screen.shows("restarted", "following agent.mjs", "IDLE")
    assert len(recordings()) == 2
    screen.type('input {"type": "APPROVE", "by": {"name": "ada"}}\r')
    screen.shows("RUNNING", "tool publish", "READ-ONLY")
    screen.type('input {"type": "CANCEL"}\r')
    screen.shows("ENDED", "exit code 0")
