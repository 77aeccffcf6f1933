"""Replay of the Agents SDK. The provider is stopped first, and each tool notes in `ran` that it really ran."""

import contextlib
import json
import sqlite3
import threading

import pytest

from tests.hook.adapters.test_openai_agents import EVERYTHING, needs_built_in_tools, program_text, pytestmark, reports
from tests.hook.adapters.test_openai_agents import SHOP as UNHOOKED
from tests.provider import Provider, Scripted, calls, fails, says

__all__ = ["pytestmark"]


SHOP = f"import agent_hook\n{UNHOOKED}"


def printed(done):
    assert "The program goes on" not in done.stderr, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def without_side_effects(seen):
    return [each | {"ran": []} for each in seen]


def record_against(lab, replies, source):
    with Provider(replies) as provider:
        program, client = lab.record(source, env=provider.env)
    return reports(program), client, provider.env


def test_handoffs_nested_agents_errors_hooks_and_resumes_replay_alike(lab):
    program, client = lab.record([SHOP, EVERYTHING])
    unasked = "ScriptedModel.get_response = ScriptedModel.stream_response = None"
    replayed = printed(lab.verify([SHOP, unasked, EVERYTHING], client))
    unsent = {"sent": []}
    assert [each | unsent for each in replayed] == [each | unsent for each in without_side_effects(reports(program))]


DESK = program_text("desk")
AT_THE_DESK = [
    calls(("add", {"name": "slow"}), ("add", {"name": "quick"})),
    calls(("consult", {"input": "well?"})),
    calls(("refund", {"order": "A"})),
    says("Refund it."),
    says('{"name": "a long enough answer"}'),
]
ONCE = [SHOP, DESK, "desk('streamed')"]


def changed(source, old, new):
    return [piece.replace(old, new) for piece in source]


def test_both_apis_replay_event_for_event_with_the_context_that_tools_left(lab):
    source = [SHOP, DESK, "[desk(mode, api) for api in ('responses', 'chat_completions') for mode in MODES]"]
    seen, client, env = record_against(lab, AT_THE_DESK * 6, source)
    assert all(len(each["ran"]) == 3 and "Item(name='slow'), Item(name='quick')" in each["basket"] for each in seen)
    done = lab.verify(source, client, env=env)
    assert printed(done) == without_side_effects(seen)
    assert "48 answers, no divergence" in done.stderr


def test_a_changed_prompt_or_context_is_named_and_a_live_tool_runs(lab):
    [seen], client, env = record_against(lab, AT_THE_DESK, ONCE)
    inner = next(each.entry.seq for each in client.calls("model") if each.entry.name == "large-1")
    said = lab.verify(changed(ONCE, "Be exact.", "Be vague."), client, code=1, env=env).stderr
    assert f"diverged at entry {inner} (input): the input of model large-1" in said and "args.instructions" in said
    assert "state.owner" in lab.verify(changed(ONCE, "Ann", "Bob"), client, code=1, env=env).stderr
    done = lab.verify(ONCE, client, "--live", "refund", env=env)
    assert printed(done) == [seen | {"ran": [["refund", "A", 1, None]]}]
    assert "These tools will really run: refund." in done.stderr and "side by side while" not in done.stderr


def test_a_live_model_gets_recorded_tools_and_a_fork_goes_on_live(lab):
    [seen], original, _ = record_against(lab, AT_THE_DESK, ONCE)
    edited = changed(ONCE, "Be brief.", "Be kind.")
    with Provider([AT_THE_DESK[0], says('{"name": "new"}')]) as provider:
        [live] = reports(lab.launch(edited, "--replay", original.source.file, "--live-model", env=provider.env))
    assert (live["ran"], live["final"], live["basket"]) == ([], "Item(name='new')", seen["basket"])
    assert [each["instructions"] for each in provider.requests] == ["Be kind."] * 2

    with Provider([says("Forked."), says('{"name": "forked"}')]) as provider:
        seq = original.calls("tool")[-1].entry.seq
        program, client = lab.replay(edited, original, "--live-from", seq, env=provider.env)
        assert (client.at(), provider.requests) == ("before tool refund", [])
        client.do("set args.amount 40", "continue")
        [forked] = reports(program)
    assert (forked["ran"], forked["final"]) == ([["refund", "A", 40, None]], "Item(name='forked')")
    assert forked["basket"] == seen["basket"] and "refunded 40" in json.dumps(provider.requests[0])


FAILURES = program_text("failures")


def test_provider_errors_retries_and_broken_or_cancelled_streams_come_back(lab):
    never = threading.Event()
    lab.callback(never.set)
    replies = [fails(429), fails(500), says("At last.")] * 2
    replies += [Scripted("Half a rep", breaks_off=True), Scripted("That'senough", stalls_until=never)]
    source = [SHOP, DESK, FAILURES]
    seen, client, env = record_against(lab, replies, source)
    assert [each.get("status") or each.get("requests") for each in seen[:4]] == [[429, 429], 2] * 2
    assert (seen[4]["text"], seen[5]["final"]) == ("Half a rep", None)
    assert printed(lab.verify(source, client, env=env)) == seen
    assert "run dry" in lab.verify(changed(source, "result.cancel()", "pass"), client, code=1, env=env).stderr


SIDE_BY_SIDE = program_text("side_by_side")


def test_guardrails_cancelled_calls_and_runs_side_by_side_do_not_diverge(lab):
    never = threading.Event()
    lab.callback(never.set)

    def reply(body):
        said = body["input"][-1].get("content")
        if body["model"] == "judge-1":
            never.wait(0.5)  # A slow judge: the clerk's tool runs before the verdict.
            return says("Bad." if said == "stall" else "Good.")
        if said == "stall" and not body.get("stream"):  # The SDK lets a stream end before it raises.
            never.wait()
        if said == "fail":
            return calls(("endless", {}), ("fatal", {}))
        return calls(("add", {"name": said.split()[-1]})) if said else says("Added.")

    source = [SHOP, DESK, SIDE_BY_SIDE]
    seen, client, env = record_against(lab, [reply], source)
    assert [each["error"].split(":")[0] for each in seen if "error" in each] == [
        "InputGuardrailTripwireTriggered",
        "UserError",
    ] * 2
    assert printed(lab.verify(source, client, env=env)) == without_side_effects(seen)


@needs_built_in_tools
def test_shell_patch_and_computer_tools_do_not_run(lab):
    source = program_text("built_in_tools")
    program, client = lab.record([SHOP, source])
    seen = reports(program)
    assert [each["ran"] for each in seen] == [["shell", "patch", "screen"]] * 2
    assert printed(lab.verify([SHOP, source], client)) == without_side_effects(seen)


def test_a_streamed_credential_is_neither_kept_in_pieces_nor_replayed(lab):
    source = [SHOP, DESK, "connect(); go('streamed', Agent(name='Clerk', model='small-1'))"]
    _, client, env = record_against(lab, [says("Use sk-Qq1Ww2Ee3Rr4Tt5Yy6Uu7Ii8 for it.")], source)
    assert "Ee3" not in client.source.file.read_text()
    assert "result.output[0].content[0].text was redacted" in lab.verify(source, client, code=1, env=env).stderr


def test_a_reply_that_misses_the_output_type_is_a_finding_and_cached_tokens_are_counted(lab):
    source = program_text("output_type")
    _, client = lab.record([SHOP, source])
    found = lab.agdbg("check", client.source.file, code=1).stdout
    assert (found.count("misses its schema"), found.count("is not JSON: ")) == (2, 2), found
    ends = [json.loads(line) for line in client.source.file.read_text().splitlines()]
    used = [each["usage"] for each in ends if each.get("usage")]
    assert [(each["cache_read_tokens"], each["cache_write_tokens"]) for each in used] == [(3, 1)] * 6


def test_a_stream_answers_the_same_call_unstreamed_and_lint_finds_nothing(lab):
    [seen], client, env = record_against(lab, AT_THE_DESK, ONCE)
    [replayed] = printed(lab.verify(changed(ONCE, "desk('streamed')", "desk('run')"), client, env=env))
    same = ("final", "basket", "history", "usage")
    assert [replayed[key] for key in same] == [seen[key] for key in same] and not replayed["ran"]
    assert not client.data("lint")


TRIPPED = program_text("tripped")


def test_a_guardrail_trips_while_a_sync_tool_changes_the_context(lab):
    program, client = lab.record(source := [SHOP, DESK, TRIPPED])
    assert "late" in reports(program)[1]["basket"]
    assert printed(lab.verify(source, client)) == reports(program)


MCP_SERVER = program_text("bank_server")
MCP_CLIENT = """
    import sys
    from agents.mcp import MCPServerStdio

    async def main():
        bank = MCPServerStdio({"command": sys.executable, "args": ["bank.py"]}, client_session_timeout_seconds=None)
        async with bank:
            model = script([ask("transfer", amount=5)], [ask("transfer", amount=900)], "Done.")
            result = await Runner.run(Agent(name="Clerk", model=model, mcp_servers=[bank]), "hello")
        report(history=gist(result.to_input_list()))
    asyncio.run(main())
"""


def test_the_tools_of_an_mcp_server_do_not_run(lab):
    pytest.importorskip("mcp")
    lab.write(MCP_SERVER, "bank.py")
    program, client = lab.record([SHOP, MCP_CLIENT])
    assert "moved 5" in program.stdout
    (lab.folder / "transferred").unlink()
    assert printed(lab.verify([SHOP, MCP_CLIENT], client)) == reports(program)
    assert not (lab.folder / "transferred").exists()


@pytest.mark.parametrize("mode", ["sync", "streamed"])
def test_runs_of_one_agent_may_begin_in_another_order(lab, mode):
    source = f"""
    for question in QUESTIONS:
        report(final=go({mode!r}, Agent(name="Clerk", model=script(question.upper())), question).final_output)
    """
    _, client = lab.record([SHOP, source.replace("QUESTIONS", "'ab'")])
    replayed = printed(lab.verify([SHOP, source.replace("QUESTIONS", "'ba'")], client))
    assert [each["final"] for each in replayed] == ["B", "A"]


def test_a_replay_works_on_copies_of_the_sessions_as_the_recording_found_them(lab):
    source, files = [SHOP, program_text("sessions")], [lab.folder / "chat.db", lab.folder / "own.json"]

    def stored():
        with contextlib.closing(sqlite3.connect(files[0])) as database:
            return database.execute("SELECT * FROM agent_messages").fetchall(), files[1].read_text()

    lab.record(source)
    program, client = lab.record(source)
    assert reports(program)[0]["items"] == ["seed", "first", "second", "seed", "first", "second", "two"]
    files[1].write_text("[]")
    before = stored()
    assert printed(lab.verify(source, client)) == reports(program)
    assert stored() == before


def test_without_the_adapter_a_replay_stops_before_it_writes_to_a_session(lab):
    source = """
        import asyncio, agent_hook
        from agents import SQLiteSession

        said = {"role": "user", "content": agent_hook.tool(lambda: "tea", name="ask")()}
        asyncio.run(SQLiteSession("ann", "chat.db").add_items([said]))
    """
    env = lab.with_untested_version("openai-agents")
    _, client = lab.record(source, env=env)
    assert "SQLiteSession.add_items would change" in lab.verify(source, client, code=1, env=env).stderr
    with contextlib.closing(sqlite3.connect(lab.folder / "chat.db")) as database:
        assert database.execute("SELECT count(*) FROM agent_messages").fetchone() == (1,)


def test_a_live_tool_whose_change_may_be_put_down_to_another_is_named(lab):
    source = """
        @function_tool
        async def promote(context: RunContextWrapper) -> str:
            context.context.tier = "gold"
            await asyncio.sleep(0.05)
            return "promoted"

        @function_tool
        async def greet() -> str:
            return "hello"

        model = script([ask("promote"), ask("greet")], "Done.")
        go("run", Agent(name="Clerk", tools=[promote, greet], model=model), context=Customer())
    """
    _, client = lab.record([SHOP, source])
    said = lab.verify([SHOP, source.replace('"gold"', "context.context.tier")], client, "--live", "promote").stderr
    assert "These ran side by side while the state changed: greet, promote." in said
