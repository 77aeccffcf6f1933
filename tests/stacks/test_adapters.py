"""What the adapters for Google ADK, CrewAI and Strands add to the wire and the tool layers."""

import contextlib
import sqlite3
import time

import pytest

from tests.provider import calls, says
from tests.stacks.stack import DONE, LOOK_UP, REFUND

each_framework = pytest.mark.parametrize("name", ["adk", "crewai", "strands"])
TIME_LIMIT = 3


def outline(client):
    """Without the model calls, whose names differ by provider."""
    return [row for row in client.outline() if row.split()[0] in ("run", "step", "tool")]


@each_framework
def test_a_failing_hook_does_not_let_an_armed_tool_run(stack, name):
    agent = stack(name, "plain", env={"DAMAGED_ADAPTER": name})
    client = agent.debug("tool refund")
    assert "LookupError" in client.debugger.hold.reason
    client.do("abort")
    assert agent.program.process.wait(60) != 0
    assert agent.ran == ["find_order A7"]


@pytest.mark.parametrize(
    "case", ["adk timeout", "crewai timeout", "crewai async-timeout", "strands timeout", "strands swarm"]
)
def test_a_hold_outlasts_the_frameworks_timeout(stack, case):
    agent = stack(*case.split())
    client = agent.debug("tool refund")
    time.sleep(TIME_LIMIT + 0.2)  # The hold's length is what is tested.
    client.do("continue")
    printed, recorded = agent.finish()
    assert "All done." in printed
    assert agent.ran == ["find_order A7", "refund 900"]
    assert "warning" not in recorded.do("switch 1", "lint")


@each_framework
def test_the_timeout_still_ends_work_that_is_not_held(stack, name):
    agent = stack(name, "timeout", script=[lambda _: time.sleep(TIME_LIMIT + 1) or DONE])
    agent.start().printed("timed out")
    assert "All done." not in agent.program.stdout


@each_framework
def test_an_edit_of_the_state_is_saved_and_a_replayed_tools_writes_are_there(stack, name):
    agent = stack(name, "state")
    client = agent.debug("state pay" if name == "crewai" else "tool refund")
    client.do('set state.tier "gold"', "continue")
    state = "state [('refunded', 900.0), ('tier', 'gold')]"
    assert state in agent.finish()[0]
    assert state in agent.replay()


@each_framework
def test_a_model_that_the_wire_cannot_see_is_named_and_so_is_what_a_replayed_tool_leaves_out(stack, name):
    agent = stack(name, "local")
    client = agent.debug("model")
    assert "`break model` cannot hold the model of clerk" in client.debugger.hold.reason
    client.do("continue")
    assert "All done." in agent.finish()[0]
    agent.replay()
    assert "really ran: the model of clerk" in agent.program.stderr
    lost = {"adk": "not saved again: receipt.txt", "strands": "leaves out its progress"}
    assert name == "crewai" or lost[name] in agent.program.stderr


@pytest.mark.parametrize("case", ["crewai feedback", "strands gate"])
def test_an_interrupt_that_cannot_be_held_is_named(stack, case):
    stack(*case.split()).start("--break", "interrupt").printed("`break interrupt` cannot hold")


def test_a_call_that_crewai_answers_from_its_cache_is_named(stack):
    agent = stack("crewai", "cache", script=[REFUND, LOOK_UP, REFUND, DONE])
    agent.debug("tool refund").do("continue")
    agent.finish()
    assert agent.ran == ["refund 900", "find_order A7"]
    assert "cannot hold a call of refund that CrewAI answers from its cache" in agent.program.stderr


def test_an_edit_of_adks_state_outside_a_tool_reaches_the_session_service(stack):
    agent = stack("adk", "plain")
    agent.debug("state clerk").do('set state.tier "gold"', "continue")
    assert "state [('tier', 'gold')]" in agent.finish()[0]


@pytest.mark.parametrize(
    ("name", "answer", "ran"),
    [
        ("adk", 'send approve {"args": {"order": "A7", "amount": 90}}', ["refund 90"]),
        ("adk", "send reject", []),
        ("strands", 'send resume "yes"', ["refund 900"]),
        ("strands", 'send resume "no"', []),
        ("crewai", "send approve", ["refund 900"]),
    ],
)
def test_an_approval_is_answered_inside_the_programs_call_and_replays(stack, name, answer, ran):
    agent = stack(name, "confirm", script=[REFUND, DONE])
    agent.debug("interrupt").do(answer)
    printed, _ = agent.finish()
    assert "All done." in printed and "adk_request_confirmation" not in printed
    assert agent.ran == ran
    assert printed in agent.replay()


@pytest.mark.parametrize(("name", "sign"), [("adk", "adk_request_confirmation"), ("strands", "interrupt")])
def test_an_approval_that_nobody_holds_reaches_the_program_and_replays(stack, name, sign):
    agent = stack(name, "confirm", script=[REFUND, DONE])
    agent.start()
    assert sign in agent.finish()[0]
    assert agent.ran == []
    assert sign in agent.replay()


def test_crewais_agent_works_on_feedback(stack):
    agent = stack("crewai", "confirm", script=[says("Paid."), DONE])
    client = agent.debug("interrupt")
    client.at('send feedback "Be warmer."')
    client.do("send approve")
    assert "All done." in agent.finish()[0]
    assert "Be warmer." in agent.last_request


def test_adks_transfers_and_agent_tools_are_shown_and_replayed(stack):
    handing_on = [calls(("transfer_to_agent", {"agent_name": "billing"})), calls(("clerk", {"request": "Refund A7."}))]
    agent = stack("adk", "team", script=[*handing_on, REFUND, says("Paid."), DONE])
    agent.start()
    printed, client = agent.finish()
    assert [row.strip() for row in outline(client)] == [
        *("run desk ok", "step desk ok", "tool transfer_to_agent ok", "step billing ok", "tool clerk ok"),
        *("run clerk ok", "step clerk ok", "tool refund ok"),
    ]
    diagram = agent.lab.folder / "desk.mmd"
    client.do("switch 1", f"export diagram {diagram}")
    assert all(word in diagram.read_text() for word in ("desk", "billing", "transfer", "clerk"))
    assert printed in agent.replay()


def test_a_strands_agent_that_is_a_tool_is_a_nested_run(stack):
    agent = stack("strands", "team", script=[calls(("clerk", {"input": "Refund A7."})), REFUND, says("Paid."), DONE])
    agent.start()
    printed, client = agent.finish()
    assert outline(client) == ["run desk ok", "  tool clerk ok", "    run clerk ok", "      tool refund ok"]
    assert printed in agent.replay()


def test_a_strands_graph_holds_at_a_node(stack):
    agent = stack("strands", "timeout", script=[LOOK_UP, DONE])
    agent.debug("state write").do("continue")
    assert outline(agent.finish()[1]) == [
        *("run graph ok", "  step pay ok", "    run clerk ok", "      tool find_order ok"),
        *("  step write ok", "    run writer ok"),
    ]


def test_crewais_tools_are_held_when_the_model_writes_its_calls_as_text(stack):
    action = says('Thought: pay\nAction: refund\nAction Input: {"order": "A7", "amount": 900}')
    agent = stack("crewai", "text", script=[action, says("Final Answer: All done.")])
    agent.debug("tool refund").do("set args.amount 90", "continue")
    printed, client = agent.finish()
    assert agent.ran == ["refund 90"]
    assert outline(client) == ["run desk ok", "  step clerk ok", "    tool refund ok"]
    assert printed in agent.replay()


@each_framework
def test_a_tool_that_fails_is_held_and_fails_in_the_same_way_in_a_replay(stack, name):
    agent = stack(name, "plain", script=[calls(("refund", {"order": "A7", "amount": -1.0})), DONE])
    client = agent.debug("error ValueError")
    assert client.at() == "error tool refund"
    if name == "adk":  # It would end the run.
        client.do('return "nothing to pay"')
    else:
        client.do("continue")
    printed, _ = agent.finish()
    assert "nothing to pay" in agent.last_request
    assert printed in agent.replay()


@each_framework
def test_parallel_tools_are_listed_held_one_by_one_and_called_by_hand(stack, name):
    both = calls(("refund", {"order": "A7", "amount": 1.0}), ("refund", {"order": "B8", "amount": 2.0}))
    agent = stack(name, "plain", script=[both, DONE])
    client = agent.debug("tool refund")
    client.holds(2)
    assert "amount" in client.refusal("set args.amout 3")
    assert "C9 cost 900" in client.do('call find_order {"order": "C9"}')
    client.do("continue all")
    agent.finish()
    assert sorted(agent.ran) == ["find_order C9", "refund 1", "refund 2"]
    assert "All done." in agent.replay()


@pytest.mark.parametrize(
    ("name", "distribution"), [("adk", "google-adk"), ("crewai", "crewai"), ("strands", "strands-agents")]
)
def test_a_version_beyond_the_adapters_falls_back_to_the_two_layers(stack, lab, name, distribution):
    agent = stack(name, "plain", env=lab.with_untested_version(distribution))
    agent.debug("tool refund").do("set args.amount 90", "continue")
    agent.finish()
    assert f"without the adapter for {distribution}" in agent.program.stderr
    assert agent.ran == ["find_order A7", "refund 90"]
    assert "All done." in agent.replay()


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and not path.name.endswith("-shm")}


@pytest.mark.parametrize(
    ("case", "storage"),
    [
        ("adk stored", "SqliteSessionService"),
        ("strands stored", "FileSessionManager"),
        ("crewai stored", "SQLiteFlowPersistence"),
        ("crewai memory", "Memory"),
    ],
)
def test_a_replay_stops_before_it_writes_to_what_the_program_has_stored(stack, lab, case, storage):
    agent = stack(*case.split())
    agent.start()
    agent.finish()
    before = contents(lab.folder / "stored")
    agent.start("--replay", agent.recording, "--verify").finish(1)
    assert "(outside)" in agent.program.stderr and f"--allow {storage}" in agent.program.stderr
    assert contents(lab.folder / "stored") == before
    agent.replay("--allow", storage)
    assert f"writes to the program's {storage}" in agent.program.stderr
    assert contents(lab.folder / "stored") != before


@pytest.mark.parametrize(
    ("name", "distribution"), [("adk", "google-adk"), ("crewai", "crewai"), ("strands", "strands-agents")]
)
def test_a_replay_without_the_adapter_stops_before_it_writes_too(stack, lab, name, distribution):
    agent = stack(name, "stored", env=lab.with_untested_version(distribution))
    agent.start()
    agent.finish()
    before = contents(lab.folder / "stored")
    agent.start("--replay", agent.recording, "--verify").finish(1)
    assert "without the adapter" in agent.program.stderr and "would change what the program" in agent.program.stderr
    assert before and contents(lab.folder / "stored") == before


def test_a_replay_keeps_crewais_log_of_the_latest_kickoff(stack, lab):
    agent = stack("crewai", "plain", env={"CREWAI_STORAGE_DIR": lab.folder / "stored"})
    agent.start()
    agent.finish()

    def logged():
        with contextlib.closing(sqlite3.connect(next(lab.folder.glob("stored/latest_kickoff*.db")))) as database:
            return database.execute("SELECT * FROM latest_kickoff_task_outputs").fetchall()

    [before] = logged()
    agent.replay()
    assert logged() == [before]


AS_TEXT = says('Action: refund\nAction Input: {"order": "A7", "amount": 900}'), says("Final Answer: All done.")


@pytest.mark.parametrize(("mode", "script"), [("once", (REFUND, DONE)), ("text-once", AS_TEXT)])
def test_a_retry_does_not_use_up_a_crewai_tools_limit(stack, mode, script):
    agent = stack("crewai", mode, script=script)
    client = agent.debug("tool refund after")
    assert client.at("set args.amount 9", "retry") == "after tool refund"
    client.do("continue")
    assert "All done." in agent.finish()[0]
    assert agent.ran == ["refund 900", "refund 9"]
