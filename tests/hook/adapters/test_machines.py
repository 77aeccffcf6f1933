"""What a recording shows of `transitions` and `python-statemachine`, and that the program is none the worse."""

import pytest

from agent_hook.protocol.events import Enter, Graph, Invoked, Snapshot, Start
from tests.hook.adapters.machine_programs import (
    KINDS,
    agent_source,
    needs_libraries,
    program,
    recorded,
    refusals,
    resting,
)

pytestmark = needs_libraries


def record_unchanged(lab, source):
    plain = lab.start(source, name="plain.py")
    hooked, client = lab.record(source)
    assert (hooked.stdout, hooked.stderr) == (plain.finish(), plain.stderr)
    return client


def moves(client):
    return [(each.event, *each.active) for each in recorded(client, Enter)]


@pytest.mark.parametrize("kind", KINDS)
def test_a_machine_is_a_run_and_its_refusals_have_causes(lab, kind):
    client = record_unchanged(lab, program(kind, "refusals"))
    (graph,) = recorded(client, Graph)[:1]
    assert graph.kind == "statechart"
    assert [(node.id, node.initial, node.final) for node in graph.nodes] == [
        ("draft", True, False), ("review", False, False), ("paid", False, False), ("done", False, True),
    ]  # fmt: skip
    assert {(edge.source, edge.event, edge.guard, edge.target) for edge in graph.edges} == {
        ("draft", "submit", None, "review"), ("review", "approve", "is_small", "paid"), ("paid", "close", None, "done"),
        ("review", "reject", None, "draft"), ("review", "stamp", None, "review"),
    }  # fmt: skip
    assert moves(client)[:6] == [
        (None, "draft"), ("submit", "review"), ("reject", "draft"), ("submit", "review"), ("approve", "paid"),
        ("close", "done"),
    ]  # fmt: skip
    assert refusals(client) == [
        ("approve", "unknown-event", False), ("nonsense", "unknown-event", False), ("submit", "invalid-payload", False),
        ("approve", "rejected-by-guard", False), ("close", "unknown-event", False),
    ]  # fmt: skip
    outline = client.outline()
    assert outline[outline.index("  step paid ok") :][:3] == ["  step paid ok", "    enter paid", "    tool charge ok"]
    assert "  step review error" in outline
    assert recorded(client, Snapshot)[-1].state == {"state": "done", "amount": 5, "checks": 2, "receipt": "receipt 5"}
    assert len(client.history.runs) == 1


@pytest.mark.parametrize(
    ("name", "other"),
    [("nested_transitions", "busy"), ("nested_statemachine", "checking")],
    ids=["transitions", "statemachine"],
)
def test_nested_and_parallel_states(lab, name, other):
    agent, client = lab.debug(agent_source(name), "state work.gen.busy")
    client.until(lambda: client.debugger.hold.kind == "hold")
    assert client.at() == "before step work"
    client.do("delete all", "continue")
    assert set(resting(client, f"work.gen.busy, work.test.{other}").accepts) == {"end_gen", "end_test", "stop"}
    assert client.do("send end_gen").endswith(f"now in work.gen.over, work.test.{other}")
    assert "stop" in client.do("reach done")
    assert client.data("lint") == []
    agent.type()
    agent.finish()
    nodes = {node.id: node for node in recorded(client, Graph)[0].nodes}
    assert nodes["work"].parallel and nodes["work.gen.over"].final and nodes["work.gen.busy"].initial
    assert moves(client) == [
        (None, "idle"), ("start", "work.gen.busy", f"work.test.{other}"),
        ("end_gen", "work.gen.over", f"work.test.{other}"), ("stop", "done"),
    ]  # fmt: skip


def test_an_invoked_machine_is_a_nested_run(lab):
    source = agent_source("invoking")
    _, client = lab.record(source)
    assert [(run.name, run.parent and run.parent.name) for run in client.history.runs] == [
        ("Job", None),
        ("Fetch", "Job"),
    ]
    assert recorded(client, Graph)[0].nodes[1].invokes == (Invoked(name="Fetch"),)
    assert moves(client)[-1] == ("done", "done")
    assert refusals(client) == []
    assert "invoke-without-on-error" in lab.agdbg("lint", client.source.file, code=1).stdout
    lab.verify(source, client)


def test_several_models_enum_states_and_states_set_by_hand(lab):
    source = agent_source("traffic_lights")
    client = record_unchanged(lab, source)
    assert [run.name for run in client.history.runs] == ["light 2", "light"]
    assert moves(client) == [
        (None, "RED"), ("go", "GREEN"), ("to_RED", "RED"), (None, "GREEN"), (None, "RED"), ("go", "GREEN"),
    ]  # fmt: skip


def test_machines_are_collected_and_few_are_listed(lab):
    source = agent_source("many_doors")
    agent = lab.start(source, env={"AGDBG": "1"})
    client = lab.attach(agent)
    client.until(lambda: sum(hold.name == "ajar" for hold in client.source.status.holds) == 2)
    client.holds(40)
    client.until(lambda: any("more machines than can be listed" in each.entry.name for each in client.calls("fault")))
    agent.type()
    agent.printed("collected")
    client.holds(0)
    client.until(lambda: not client.history.open_runs)
    agent.type()
    agent.finish()
    assert agent.stderr == ""


def test_a_librarys_own_machine_is_left_alone(lab):
    library = """
        from transitions import Machine

        def connect():
            link = Machine(states=["down", "up"], initial="down", transitions=[["dial", "down", "up"]])
            link.dial()
            return link
    """
    lab.write(library, "site-packages/modem.py")
    source = "import agent_hook, modem; modem.connect(); modem.connect().to_down()"
    _, client = lab.record(source, env={"PYTHONPATH": str(lab.folder / "site-packages")})
    assert moves(client) == [(None, "up"), ("to_down", "down")]


def test_a_machine_built_before_the_hook_is_found(lab):
    source = """
        from transitions import Machine
        door = Machine(states=["shut", "ajar"], initial="shut", transitions=[["push", "shut", "ajar"]])
        import agent_hook
        agent_hook.listen()
        input()
        print(door.state, door.to_shut())
    """
    agent = lab.start(source)
    client = lab.attach(agent)
    assert client.at() == "at machine shut"
    client.do("send push")
    agent.type()
    assert agent.finish() == "ajar True\n"
    assert [each.name for each in recorded(client, Start)] == ["Machine", "ajar", "shut"]
