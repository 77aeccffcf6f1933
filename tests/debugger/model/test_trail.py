from agdbg.model.entries import NOW
from agdbg.model.trail import Trail
from agent_hook.protocol.events import Edge, Graph, Node
from tests.programs import SHOP


def edges(run):
    return [(edge.source, edge.target, edge.event, run.trail.visits(edge, NOW)) for edge in run.trail.edges]


def test_steps_and_enter_are_learned_as_one_graph(lab):
    _, client = lab.record(
        [
            SHOP,
            """
            with agent_hook.run("r") as run:
                triage(state), act(state), act(state)
                agent_hook.enter("review", event="FLAG")
                run.send("OK")
                agent_hook.wait_for_event(["OK"])
                act(state)
            """,
        ]
    )
    (run,) = client.history.runs
    assert edges(run) == [
        ("triage", "act", None, 1),
        ("act", "act", None, 1),
        ("act", "review", "FLAG", 1),
        ("review", "act", "OK", 1),
    ]
    assert run.trail.visits("act", NOW) == 3
    assert run.trail.position(client.calls("tool")[0].entry.seq).active == ("triage",)


def test_parallel_steps_fan_out_and_in(lab):
    _, client = lab.record(
        """
        import asyncio, agent_hook
        async def work(): await asyncio.sleep(0)
        plan, left, right, join = (agent_hook.step(work, name=name) for name in ("plan", "left", "right", "join"))
        async def main():
            await plan()
            await asyncio.gather(left(), right())
            await join()
        asyncio.run(main())
        """
    )
    (run,) = client.history.runs
    assert [edge[:2] for edge in edges(run)] == [
        ("plan", "left"),
        ("plan", "right"),
        ("left", "join"),
        ("right", "join"),
    ]
    assert run.trail.position(client.calls("step")[2].entry.seq).active == ("left", "right")


def test_an_agent_without_states_is_drawn_from_its_calls(lab):
    _, client = lab.record([SHOP, "ask([]), find_order('1'), ask([])"])
    assert edges(client.history.runs[0]) == [("ask", "find_order", None, 1), ("find_order", "ask", None, 1)]


def test_a_helper_step_does_not_hide_a_declared_transition(lab):
    _, client = lab.record(
        [
            SHOP,
            """
            machine = {"initial": "a", "states": {"a": {"on": {"GO": "b", "STOP": "b"}}, "b": {}}}
            with agent_hook.run("r", machine=machine):
                agent_hook.enter("a")
                triage(state)
                agent_hook.enter("b", event="STOP")
            """,
        ]
    )
    assert edges(client.history.runs[0]) == [("a", "b", "GO", 0), ("a", "b", "STOP", 1), ("a", "triage", None, 1)]


def test_parallel_chains_are_not_mixed(lab):
    _, client = lab.record(
        """
        import asyncio, agent_hook
        async def work(name, turns=1):
            async def idle():
                for _ in range(turns): await asyncio.sleep(0)
            await agent_hook.step(idle, name=name)()
        async def chain(first, second, turns): await work(first, turns), await work(second)
        async def main():
            await work("start")
            await asyncio.gather(chain("fetch", "parse", 1), chain("search", "rank", 9))
            await work("join")
        asyncio.run(main())
        """
    )
    assert {f"{source}>{target}" for source, target, *_ in edges(client.history.runs[0])} == {
        "start>fetch", "start>search", "fetch>parse", "search>rank", "parse>join", "rank>join",
    }  # fmt: skip


def test_a_declared_machine_starts_in_its_initial_state(lab):
    machine = {"initial": "idle", "states": {"idle": {"on": {"GO": "work"}}, "work": {}}}
    _, client = lab.record(
        f"import agent_hook\nwith agent_hook.run('r', machine={machine}): agent_hook.enter('work', 'GO')"
    )
    assert edges(client.history.runs[0]) == [("idle", "work", "GO", 1)]


def test_in_a_run_without_steps_each_tool_is_reached_from_the_agent():
    names = ["find_order", "refund"]
    edges = [Edge(source="agent", target=name) for name in names]
    tools = [Node(id=name, name=name, kind="tool") for name in names]
    trail = Trail()
    trail.declare(Graph(nodes=[Node(id="agent", name="clerk", kind="run", initial=True), *tools], edges=edges))
    trail.start(1, "tool", "find_order", None)
    trail.end(2, 1)
    trail.start(3, "tool", "refund", None)
    assert [trail.position(seq).arrived_by for seq in (1, 3)] == [(edge,) for edge in edges]
