"""Every tool and model here prints when it really runs, so a replay's output shows any side effect."""

import json
import re
from pathlib import Path

import pytest

from agdbg.sources.recording import recordings
from agent_hook.storage.replay_settings import read_settings
from tests.programs import ONE_RUN, SHOP, WITH_APPROVAL, source_of

AGENT = """
import agent_hook
PROMPT = "Be brief."
state = {"messages": [], "turns": 0}

@agent_hook.model
def ask(messages):
    print("REAL ask")
    return {"role": "assistant", "content": f"look up {len(messages)}"}

@agent_hook.tool
def search(query):
    print("REAL search")
    return f"found {query}"

@agent_hook.step
def turn(state):
    state["turns"] += 1
    state["messages"].append(ask([{"role": "system", "content": PROMPT}, *state["messages"]]))
    state["messages"].append({"role": "tool", "content": search(state["messages"][-1]["content"])})

with agent_hook.run("agent", state=state):
    for _ in range(2):
        turn(state)
print(state["messages"][-1]["content"])
"""
NEW_PROMPT = AGENT.replace("Be brief.", "Be very brief.")


def without_side_effects(printed):
    return "".join(line for line in printed.splitlines(keepends=True) if not line.startswith("REAL"))


def replays_alike(lab, source, *options):
    program, client = lab.record(source)
    assert "REAL" in program.stdout
    replayed = lab.verify(source, client, *options)
    assert replayed.stdout == without_side_effects(program.stdout)
    return replayed


def test_unchanged_code_replays_with_no_side_effect(lab):
    assert "4 answers, no divergence" in replays_alike(lab, AGENT).stderr


def test_values_and_errors_come_back_as_their_types_without_annotations(lab):
    replays_alike(lab, source_of("hook/replay/programs/typed_values.py"))


def test_streams_replay_chunk_for_chunk(lab):
    replays_alike(lab, source_of("hook/replay/programs/streams.py"))


def test_a_stream_that_was_left_early_does_not_pass_for_a_whole_one(lab):
    source = """
        import agent_hook
        @agent_hook.model
        def talk(): yield from "abc"
        print(READ(talk()))
        """
    _, client = lab.record(source.replace("READ", "next"))
    replayed = lab.verify(source.replace("READ", "list"), client, code=1)
    assert "has only 1 chunk of talk" in replayed.stderr and not replayed.stdout


@pytest.mark.parametrize("library", ["asyncio", "trio"])
def test_parallel_calls_may_start_in_any_order_and_end_in_the_recorded_one(lab, library):
    source = f"""
        import os, anyio, agent_hook
        done, gates = [], {{}}

        @agent_hook.tool
        async def fetch(n):
            print("REAL")
            if n < 3: await gates[n + 1].wait()
            gates[n].set()
            return n * 10

        @agent_hook.model
        async def ask(results): return str(results)

        async def collect(n): done.append(await fetch(n))

        async def main():
            gates.update({{n: anyio.Event() for n in range(4)}})
            async with agent_hook.run("r", state=done):
                async with anyio.create_task_group() as tasks:
                    for n in ORDER: tasks.start_soon(collect, n)
                print(await ask(done))
        anyio.run(main, backend="{library}")
        """
    program, client = lab.record(source.replace("ORDER", "[0, 1, 2, 3]"))
    assert lab.verify(source.replace("ORDER", "[2, 0, 3, 1]"), client).stdout == without_side_effects(program.stdout)


def test_a_step_that_ends_sooner_than_recorded_does_not_cancel_what_it_outlasted(lab):
    source = """
        import asyncio, agent_hook
        paid = asyncio.Event()

        @agent_hook.tool
        async def pay(): print("REAL")

        @agent_hook.step
        async def guard(): SLOWNESS

        async def work():
            await asyncio.sleep(0.01)
            await pay()
            paid.set()

        async def main():
            async with agent_hook.run("r"):
                working = asyncio.create_task(work())
                await guard()
                working.cancel()
        asyncio.run(main())
        """
    _, client = lab.record(source.replace("SLOWNESS", "await paid.wait()"))
    lab.verify(source.replace("SLOWNESS", "pass"), client)


def test_an_answered_call_consumes_its_inner_calls_and_makes_its_state_changes(lab):
    replays_alike(
        lab,
        """
        import dataclasses, agent_hook
        from concurrent.futures import ThreadPoolExecutor
        @dataclasses.dataclass
        class Item: name: str
        state = {"cart": [Item("old")], "stale": 1, "total": 0}

        @agent_hook.model
        def price(name):
            state["total"] += 5
            return 5

        @agent_hook.tool
        def add(name):
            print("REAL")
            price(name)
            state["cart"].append(Item(name))
            state.pop("stale", None)

        cart = state["cart"]
        with agent_hook.run("r", state=state), ThreadPoolExecutor() as pool:
            add("a")
            pool.submit(add, "b").result()
        print(state, cart is state["cart"])
        """,
    )


def test_changes_that_the_program_makes_during_a_call_are_made_once(lab):
    replays_alike(lab, source_of("hook/replay/programs/changes_during_a_call.py"))


def test_the_program_gets_its_turn_however_brief_the_recorded_call_was(lab):
    source = source_of("hook/replay/programs/changes_during_a_call.py")
    _, client = lab.record(source)
    recording = client.source.file
    recording.write_text(re.sub(r'"time":[\d.]+', '"time":1.0', recording.read_text()))
    assert "'n': 1," in lab.verify(source, client).stdout


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ("state['file'] = open(__file__)", "state.file was not recorded whole"),
        ("return {'api_key': 'hunter2'}", "result.api_key was redacted"),
        ("return iter([1])", "result was not recorded whole"),
        ("import urllib.parse as u; return u.urlparse('a')", "urllib.parse:ParseResult"),
    ],
    ids=range(4),
)
def test_what_was_not_recorded_whole_is_never_fed_to_the_program(lab, body, named):
    source = f"import agent_hook\nstate = {{}}\n@agent_hook.tool\ndef t(): {body}\n"
    source += "with agent_hook.run('r', state=state): t()\nprint('went on')"
    _, client = lab.record(source)
    if "ParseResult" in named:
        recording = client.source.file
        recording.write_text(recording.read_text().replace("urllib.parse:ParseResult", named := "antigravity:Fly"))
    done = lab.verify(source, client, code=1)
    assert named in done.stderr and done.stdout == ""


def test_a_recording_cannot_make_the_replay_run_a_command(lab):
    source = "import subprocess, agent_hook\n@agent_hook.tool\ndef t(): return (1,)\nt()"
    _, client = lab.record(source)
    text = client.source.file.read_text()
    for result in (
        '["touch","ran"]',
        '{"args":["touch","ran"]}',
        '{"$tag":"typed","type":"x","value":["touch","ran"]}',
    ):
        client.source.file.write_text(text.replace("builtins:tuple", "subprocess:Popen").replace("[1]", result))
        assert "cannot be made again" in lab.verify(source, client, code=1).stderr
    assert not (lab.folder / "ran").exists()


def test_a_redacted_input_matches_its_placeholder(lab):
    source = "import os, agent_hook\n@agent_hook.tool\ndef t(api_key): print('REAL')\nt(os.urandom(8).hex())"
    replays_alike(lab, source)


def test_answers_and_interventions_come_from_the_recording(lab):
    source = [SHOP, WITH_APPROVAL, "print(state['user'], state['receipt'], state['order'])"]
    program, client = lab.debug(source, "state review", "tool refund", "tool find_order after")
    client.do("set result.total 50", "continue", "wait", "set state.user.tier gold", "continue", "wait", "send APPROVE")
    client.do("wait", "set args.amount 7", "continue", "wait")
    assert lab.verify(source, client).stdout == program.finish().replace("refunded 8812 7.0\n", "")


def test_a_step_that_was_skipped_by_hand_is_skipped_again(lab):
    source = [SHOP, "with agent_hook.run('r', state=state): print(act(state), state['attempts'])"]
    program, client = lab.debug(source)
    client.do('return "skipped"', "wait")
    assert lab.verify(source, client).stdout == program.finish() == "skipped 0\n"


@pytest.mark.parametrize(
    ("change", "report"),
    [
        (
            ("Be brief.", "Be very brief."),
            '(input): the input of model ask differs\n  args.messages[0].content\n    recorded: "Be brief."',
        ),
        (("search(state", "ask(state"), "(call): the program is at model ask, but the recording at tool search"),
        (('"turns"] += 1', '"turns"] += 2'), "(state): the state differs before model ask\n  state.turns"),
        (("range(2)", "range(3)"), "(dry): the recording has run dry: it has nothing for step turn"),
        (("range(2)", "range(1)"), "(left-over): the recording has calls left over: step turn"),
        (("with agent_hook.run", "raise SystemExit\nwith agent_hook.run"), "(left-over)"),
        (('print(state["messages"][-1]["content"])', "1 / 0"), "ended with ZeroDivisionError"),
    ],
    ids=["input", "call", "state", "dry", "left over", "never ran", "crash"],
)
def test_verify_fails_at_the_first_divergence_and_runs_nothing(lab, change, report):
    _, client = lab.record(AGENT)
    done = lab.verify(AGENT.replace(*change), client, code=1)
    assert report in done.stderr and "REAL" not in done.stdout


def test_a_changed_graph_is_reported_before_anything_runs(lab):
    source = AGENT.replace("state=state", "state=state, machine={'states': {'turn': {'on': {'AGAIN': 'turn'}}}}")
    _, client = lab.record(source)
    done = lab.verify(source.replace("AGAIN", "MORE").replace('state["turns"] += 1', "print('ran')"), client, code=1)
    assert "the graph of agent has changed" in done.stderr and "on MORE" in done.stderr and done.stdout == ""


def test_a_graph_that_is_gone_or_new_is_reported_unless_it_is_ignored(lab):
    source = AGENT.replace("state=state", "state=state, machine={'states': {'turn': {'on': {'AGAIN': 'turn'}}}}")
    _, client = lab.record(source)
    assert "the graph of agent is gone" in lab.verify(AGENT, client, code=1).stderr
    lab.verify(AGENT, client, "--ignore", "graph")
    assert "the graph of agent is new" in lab.verify(source, lab.record(AGENT)[1], code=1).stderr


def test_a_recorded_time_zone_imports_nothing(lab):
    source = """
        import datetime, sys, zoneinfo, agent_hook
        zoneinfo.reset_tzpath([])  # As on a system without zone files.
        @agent_hook.tool
        def now(): return datetime.datetime(2024, 7, 1, tzinfo=zoneinfo.ZoneInfo("America/New_York"))
        first, second = now(), now()
        print(first, first.tzinfo.key, first.tzinfo is second.tzinfo, "tzdata" in sys.modules)
        """
    pytest.importorskip("tzdata")
    program, client = lab.record(source)
    assert lab.verify(source, client).stdout == program.stdout.replace("True\n", "False\n")


def test_generated_ids_are_no_divergence_and_ignore_covers_the_users_own(lab):
    source = """
        import time, uuid, agent_hook
        @agent_hook.model
        def ask(messages, order): print("REAL")
        with agent_hook.run("r", state={"started": time.time()}):
            ask([{"role": "user", "content": "hi " * 999, "id": str(uuid.uuid4())}], {"id": str(uuid.uuid4())})
        """
    _, client = lab.record(source)
    report = lab.verify(source, client, code=1).stderr
    assert "args.order.id" in report and "messages" not in report
    lab.verify(source, client, "--ignore", "args.*.id", "--ignore", "state.started")


@pytest.mark.parametrize("code", [0, 3])
def test_a_tool_that_exits_does_so_again(lab, code):
    replays_alike(
        lab,
        f"""
        import sys, agent_hook
        @agent_hook.tool
        def leave():
            print("REAL")
            sys.exit({code})
        try: leave()
        except SystemExit as error: print("exit", error.code)
        """,
    )


def test_verify_needs_no_provider_key_and_hides_none_from_a_live_tool(lab, monkeypatch):
    source = AGENT + "import os; print('OPENAI_API_KEY' in os.environ)"
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    _, client = lab.record(source)
    assert lab.verify(source, client).stdout.endswith("True\n")
    assert lab.verify(source, client, "--live", "search").stdout.endswith("False\n")


def test_the_order_of_accepted_events_is_no_divergence(lab):
    recording, agent = (Path(__file__).parents[2] / "formats" / name for name in ("format_1.jsonl", "agent_1.py"))
    reordered = agent.read_text().replace('"APPROVE", "REJECT"', '"REJECT", "APPROVE"')
    assert reordered != agent.read_text()
    lab.verify(reordered, recording)


def test_an_id_beside_a_role_is_the_users_own(lab):
    source = """
        import agent_hook
        @agent_hook.tool
        def promote(id, role, audit): ...
        promote(ID, "admin", {"id": ID, "role": "owner"})
        """
    _, client = lab.record(source.replace("ID", "42"))
    report = lab.verify(source.replace("ID", "1"), client, code=1).stderr
    assert "args.id" in report and "args.audit.id" in report


def test_what_the_last_step_returns_is_compared(lab):
    source = """
        import agent_hook
        @agent_hook.step
        def decide(): return "approve"
        with agent_hook.run("r"): decide()
        """
    _, client = lab.record(source)
    assert "step decide returned something else" in lab.verify(source.replace("approve", "deny"), client, code=1).stderr


def test_taking_one_tools_difference_does_not_take_anothers(lab):
    source = """
        import agent_hook
        @agent_hook.tool
        def quote(amount): ...
        @agent_hook.tool
        def refund(amount): ...
        quote(AMOUNT), refund(AMOUNT)
        """
    _, original = lab.record(source.replace("AMOUNT", "1"))
    _, client = lab.replay(source.replace("AMOUNT", "9999"), original)
    assert "refund" in client.at("take")


def test_a_divergence_holds_and_take_goes_on_with_the_recording(lab):
    _, original = lab.record(AGENT)
    program, client = lab.replay(NEW_PROMPT, original)
    assert "Be {+very +}brief." in client.do("holds")
    assert "the replay has diverged" in client.refusal("continue")
    client.do("detach")
    assert client.at("take") == "the end"
    assert program.finish() == "found look up 3\n"


def test_live_goes_on_for_real_and_abort_ends_the_run(lab):
    _, original = lab.record(AGENT)
    program, client = lab.replay(AGENT.replace("range(2)", "range(3)"), original)
    assert client.at("take") == "before model ask"
    assert "no answer for it" in client.refusal("take")
    client.do("live")
    assert program.finish() == "REAL ask\nREAL search\nfound look up 5\n"
    program, client = lab.replay(NEW_PROMPT, original)
    client.do("abort")
    assert program.finish(code=1) == ""


def test_breakpoints_and_stepping_work_in_a_replay(lab):
    _, original = lab.record(AGENT)
    program, client = lab.replay(AGENT, original, "--break", "tool search after")
    assert client.data("print result") == "found look up 1"
    assert [client.at("step"), client.at("step"), client.at("finish")] == [
        "before step turn",
        "before model ask",
        "after model ask",
    ]
    client.do("set result.content other", "continue", "wait")
    assert "the input of tool search differs" in client.debugger.hold.reason
    assert "REAL" not in program.stdout


def test_a_live_tool_really_runs(lab):
    _, client = lab.record(AGENT)
    assert lab.verify(AGENT, client, "--live", "search").stdout == "REAL search\nREAL search\nfound look up 3\n"
    assert "did you mean search?" in lab.verify(AGENT, client, "--live", "serch", code=2).stderr


def test_a_live_model_gets_recorded_tools_and_holds_on_a_miss(lab):
    _, original = lab.record(AGENT)
    program, client = lab.replay(NEW_PROMPT.replace("range(2)", "range(3)"), original, "--live-model")
    assert program.stdout == "REAL ask\n" * 3
    assert "no tool search with this input" in client.debugger.hold.reason
    client.do('return "by hand"')
    assert program.finish().endswith("by hand\n")


def test_beside_a_live_model_an_answer_goes_only_to_the_question_that_it_was_given_to(lab):
    source = "import agent_hook\nprint(agent_hook.wait_for_event(['APPROVE'], prompt='Refund 5?').type)"
    program, client = lab.debug(source, "tool")
    client.do("send APPROVE")
    program.finish()
    [file] = recordings()
    assert lab.verify(source, file, "--live-model").stdout == "APPROVE\n"
    other = lab.verify(source.replace("5?", "9000?"), file, "--live-model", code=1)
    assert "Refund 9000?" in other.stderr and other.stdout == ""


def test_a_fork_replays_past_edited_prompts_then_holds_and_goes_on_live(lab):
    _, original = lab.record(AGENT)
    before, seq = original.source.file.read_bytes(), original.calls("tool")[1].entry.seq
    printed = original.do(f"fork {seq}")
    assert "may now run again: search." in printed and f"--live-from {seq} " in printed
    assert (
        "begins at 1" in lab.agdbg("run", "--replay", original.source.file, "--live-from", 1, "agent.py", code=2).stderr
    )
    program, client = lab.replay(NEW_PROMPT, original, "--live-from", seq)
    assert (client.at(), program.stdout) == ("before tool search", "")
    assert [each.first.changes[0]["path"] for each in client.calls("divergence")] == ["args.messages[0].content"]
    client.do("set args.query changed", "continue", "wait")
    assert program.finish() == "REAL search\nfound changed\n"
    assert client.history.header.replay_of == str(original.source.file) and original.source.file.read_bytes() == before
    assert [call["name"] for call in client.data("compare")["calls"]] == ["ask", "search"]


def test_a_fork_of_a_replay_ignores_the_same_paths(lab):
    _, client = lab.replay(AGENT, lab.record(AGENT)[1], "--ignore", "state.turns", "--break", "tool search")
    assert client.at(f"fork {client.calls('model')[0].entry.seq}") == "before model ask"
    assert read_settings(client.debugger.launch.folder).ignore == ["state.turns"]


def test_a_recording_that_was_cut_short_names_the_pending_call(lab):
    program, client = lab.debug([SHOP, ONE_RUN], "tool refund")
    program.kill()
    assert "tool refund never finished" in lab.verify([SHOP, ONE_RUN], client, code=1).stderr


def test_only_agdbgs_own_whole_recordings_replay(lab):
    _, client = lab.record(AGENT)
    foreign = lab.write(json.dumps([{"role": "user", "content": "hi"}]), "foreign.json")
    assert "not one of agdbg's own" in lab.verify(AGENT, foreign, code=2).stderr
    lines = client.source.file.read_text().splitlines()
    damaged = lab.write("\n".join([*lines[:3], "{oops", *lines[3:]]), "damaged.jsonl")
    assert "line 4 is damaged" in lab.verify(AGENT, damaged, code=2).stderr
