import json

import pytest

ORDER = {
    "id": "order",
    "initial": "draft",
    "states": {
        "draft": {"on": {"SUBMIT": "work"}},
        "work": {
            "type": "parallel",
            "on": {"CANCEL": "cancelled"},
            "onDone": "review",
            "states": {
                "pay": {
                    "initial": "charging",
                    "states": {
                        "charging": {"invoke": {"src": "charge", "onDone": "paid", "onError": "#order.cancelled"}},
                        "paid": {"type": "final"},
                    },
                },
                "pack": {
                    "initial": "picking",
                    "states": {"picking": {"on": {"PICKED": "packed"}}, "packed": {"type": "final"}},
                },
            },
        },
        "review": {"on": {"APPROVE": {"target": "routing", "guard": "is_small"}, "REJECT": "draft"}},
        "routing": {"always": "shipped"},
        "shipped": {"type": "final"},
        "cancelled": {"type": "final"},
    },
}


def program(*lines, machine=ORDER):
    head = f"from agent_hook import *\nwith run('order', machine={machine}) as order:\n"
    return head + "".join(f"    {line}\n" for line in lines)


def problems(lab, machine):
    return {(each["code"], each["path"]) for each in lab.open(lab.write(json.dumps(machine), "m.json")).data("lint")}


def test_a_sound_machine_has_no_problems(lab):
    assert lab.agdbg("lint", lab.write(json.dumps(ORDER), "order.json")).stdout == "order: no problems\n"


def test_lint_names_each_fault_of_a_machine(lab):
    machine = {
        "initial": "a",
        "events": ["GO", "LOST"],
        "states": {
            "a": {"on": {"GO": "b", "GOO": "stuck", "LOST": "stuk"}},
            "b": {"invoke": [{"src": "fetch", "onDone": "a"}, {"src": "log", "onError": "a"}]},
            "stuck": {"on": {"GO": {}}},
            "island": {"initial": "x", "states": {"x": {}}},
        },
    }
    printed = lab.agdbg("lint", "--json", lab.write(json.dumps(machine), "m.json"), code=1).stdout
    found = [json.loads(line) for line in printed.splitlines()]
    assert [(each["code"], each["severity"], each["path"]) for each in found] == [
        ("unknown-target", "error", "a"),
        ("unreachable-state", "error", "island"),
        ("dead-end", "warning", "stuck"),
        ("missing-final", "warning", "(machine)"),
        ("undeclared-event", "warning", "a"),
        ("invoke-without-on-error", "warning", "b"),
    ]
    assert "stuk" in found[0]["message"] and "stuck" in found[0]["message"] and "fetch" in found[5]["message"]


END = {"end": {"type": "final"}}


@pytest.mark.parametrize(
    ("states", "expected"),
    [
        (
            {"a": {"initial": "nope", "on": {"GO": "end"}, "states": {"x": {}}}},
            {("unknown-target", "a")},
        ),
        (  # Nothing can finish x, so the `onDone` around it is no way out.
            {"a": {"initial": "x", "onDone": "end", "states": {"x": {}, "y": {"type": "final"}}}},
            {("dead-end", "a.x"), ("unreachable-state", "a.y"), ("unreachable-state", "end")},
        ),
        (
            {"a": {"initial": "x", "states": {"x": {"on": {"GO": "y", "END": "#m.end"}}, "y": {"type": "final"}}}},
            {("dead-end", "a.y")},
        ),
        (
            {
                "a": {
                    "initial": "x",
                    "on": {"OUT": "b"},
                    "states": {"x": {"on": {"GO": "y"}}, "y": {}, "h": {"type": "history"}},
                },
                "b": {"on": {"BACK": "a.h", "END": "end"}},
            },
            set(),
        ),
        (
            {"a": {"on": {"GO": "end", "SPIN": "b"}}, "b": {"on": {"N": "c"}}, "c": {"on": {"N": "b"}}},
            {("dead-end", "b")},
        ),
        ({"a": {"always": "end", "on": {"GO": "b"}}, "b": {"always": "end"}}, {("unreachable-state", "b")}),
        ({"a": {"on": {"GO": ["end", "b"]}}, "b": {"always": "end"}}, {("unreachable-state", "b")}),
        ({"a": {"initial": "x", "on": {"done": "end"}, "states": {"x": {}}}}, set()),
        ({"a": {"on": {"GO": "end"}, "states": {"x": {}}}}, {("unknown-target", "a")}),
        ({"a": {"invoke": {"src": "f"}, "on": {"errorDismissed": "end"}}}, {("invoke-without-on-error", "a")}),
        (  # As `JSON.stringify` writes it.
            {"a": {"id": "m.a", "initial": {"target": []}, "on": {"xstate.after.9.m.a": [{"target": ["#m.end"]}]}}},
            set(),
        ),
        ({"a": {"on": {"*": "end"}, "invoke": {"src": "watch"}}}, set()),
    ],
)
def test_lint_knows_what_nesting_means(lab, states, expected):
    assert problems(lab, {"id": "m", "initial": "a", "states": states | END}) == expected


@pytest.mark.parametrize(
    ("machine", "cause"),
    [
        ({"states": []}, '"states" dict'),
        ({"states": {"a": {"on": ["GO"]}}}, '"on" of a must be a dict, not a list'),
        ({"states": {"a": 3}}, '"a" of the machine must be a dict'),
    ],
)
def test_a_machine_of_another_shape_is_refused_with_the_place(lab, machine, cause):
    assert cause in lab.agdbg("lint", lab.write(json.dumps(machine), "m.json"), code=2).stderr


def test_a_target_that_code_picks_raises_no_alarm(lab):
    _, client = lab.record(
        """
        import agent_hook
        machine = {"initial": "a", "states": {"a": {"on": {"GO": lambda: "b"}}, "b": {"type": "final"}}}
        with agent_hook.run("r", machine=machine):
            agent_hook.enter("a"), agent_hook.enter("b", "GO")
        """
    )
    assert client.data("lint") == [] and client.data("findings") == []


def test_reach_counts_events_through_parallel_regions_and_shows_guards(lab):
    agent = lab.start(program("enter('work', 'SUBMIT')", "wait_for_event(['PICKED'])"), env={"AGDBG": "1"})
    client = lab.attach(agent)
    client.do("wait")
    way = client.data("reach shipped")
    assert sorted(way["from"]) == ["work.pack.picking", "work.pay.charging"]
    assert sorted(way["events"][:2]) == ["PICKED", "done"] and way["events"][2:] == ["APPROVE"]
    assert "APPROVE [is_small] → routing\n  → shipped" in client.do("reach shipped")
    assert client.data("reach cancelled")["events"] in (["CANCEL"], ["error"])
    assert client.do("reach picking") == "the run is in work.pack.picking now"
    assert "did you mean shipped" in client.refusal("reach shiped").lower()
    assert lab.agdbg("lint", agent.pid).stdout == "order: no problems\n"


def test_reach_says_when_there_is_no_way_and_starts_from_the_cursor(lab):
    _, client = lab.record(program("enter('draft')", "enter('work', 'SUBMIT')", "enter('cancelled', 'CANCEL')"))
    assert client.refusal("reach draft") == "no path leads from cancelled to draft"
    client.do(f"goto {client.calls('enter')[0].entry.seq}")
    assert client.data("reach work")["events"] == ["SUBMIT"]


def test_reach_does_not_multiply_regions_that_cannot_matter(lab):
    ring = {f"s{n}": {"on": {f"TURN{n}": f"s{(n + 1) % 9}"}} for n in range(9)}
    regions = {
        f"r{r}": {"initial": "s0", "states": json.loads(json.dumps(ring).replace("TURN", f"R{r}_"))} for r in range(20)
    }
    client = lab.open(lab.write(json.dumps({"type": "parallel", "states": regions}), "m.json"))
    assert client.data("reach r7.s8")["events"] == [f"R7_{n}" for n in range(8)]


def test_what_the_machine_allows_is_no_finding(lab):
    moves = [
        "'draft'",
        "'work', 'SUBMIT'",
        "'paid', 'charged'",
        "'packed', 'PICKED'",
        "'review'",
        "'shipped', 'APPROVE'",
    ]
    _, client = lab.record(program(*(f"enter({move})" for move in moves)))
    assert client.data("findings") == []
    trail, entries = client.history.runs[0].trail, client.calls("enter")
    assert set(trail.position(entries[2].entry.seq).active) == {"work.pay.paid", "work.pack.picking"}
    assert trail.position(entries[4].entry.seq).active == ("review",)
    assert [edge for edge in trail.edges if edge not in trail.declared] == []
    assert "on APPROVE [is_small]" in lab.agdbg("log", client.source.file).stdout


def test_a_resumed_run_may_begin_anywhere(lab):
    _, client = lab.record(program("enter('draft', 'REJECT')", "enter('work', 'SUBMIT')"))
    assert client.data("findings") == []


def test_a_transition_that_the_machine_lacks_is_a_finding(lab):
    _, client = lab.record(
        program(
            "enter('draft')",
            "step(lambda: None, name='helper')()",
            "step(lambda: None, name='review')()",
            "enter('draft', 'APPROVE')",
            "enter('limbo', 'DRIFT')",
            "enter('draft')",
        )
    )
    assert [(each["code"], each["message"].partition(".")[0]) for each in client.data("findings")] == [
        ("illegal-transition", "draft → review is not in the machine"),
        ("illegal-transition", "review → draft on APPROVE is not in the machine"),
        ("illegal-transition", "draft → limbo on DRIFT leaves the machine: it has no state limbo"),
    ]
    assert [(each["code"], each["path"]) for each in client.data("lint")] == [("undeclared-event", "draft")]


def test_refusals_are_recorded_with_their_cause_and_can_be_broken_on(lab):
    agent, client = lab.debug(
        program(
            "enter('review')",
            "wait_for_event({'APPROVE': {'type': 'object', 'properties': {'password': {'type': 'integer'}}}})",
            "try: order.send('APPROVE')\n    except Refused: pass",
            "for _ in range(2): refuse('APPROVE', message='too large')",
            "tool(lambda: None, name='escalate')()",
        ),
        "finding decision-exhausted",
    )
    client.refusal("send NOPE")
    client.refusal('send APPROVE {"password": "hunter2hunter2"}')
    assert client.at("send APPROVE {}") == "before tool escalate"
    assert [(each.first.event, each.first.cause, each.first.by_hand) for each in client.calls("refusal")] == [
        ("NOPE", "unknown-event", True),
        ("APPROVE", "invalid-payload", True),
        ("APPROVE", "unknown-event", False),
        ("APPROVE", "rejected-by-guard", False),
        ("APPROVE", "rejected-by-guard", False),
    ]
    (finding,) = client.data("findings")
    assert finding["message"].startswith("3 events in a row were refused in review")
    client.do("detach")
    agent.finish()
    assert "hunter2" not in "".join(path.read_text() for path in (lab.folder / "home").rglob("*.jsonl"))


PAUSABLE = {
    "id": "m",
    "initial": "work",
    "on": {"PING": {"actions": "log"}},
    "states": {
        "work": {
            "initial": "a",
            "onDone": "end",
            "on": {"PAUSE": "paused"},
            "states": {
                "a": {"on": {"N": [{"target": "c", "guard": "is_urgent"}, "b"]}},
                "b": {"on": {"N": "c", "BACK": "a"}},
                "c": {"on": {"N": "f"}},
                "f": {"type": "final"},
                "h": {"type": "history"},
            },
        },
        "paused": {"on": {"RESUME": "work.h"}},
        "end": {"type": "final"},
    },
}


def test_only_the_moves_that_an_interpreter_would_not_make_are_findings(lab):
    to_pause = "enter('a'), enter('b', 'N'), enter('paused', 'PAUSE')"
    runs = {
        "finishes": (PAUSABLE, "enter('c'), enter('f', 'N'), enter('end')"),
        "finishes unsaid": (PAUSABLE, "enter('c'), enter('end', 'N')"),
        "resumes": (PAUSABLE, f"{to_pause}, enter('work', 'RESUME'), enter('a', 'BACK')"),
        "pings": (PAUSABLE, "enter('a'), enter('a', 'PING')"),
        "enters both regions": (ORDER, "enter('draft'), enter('charging', 'SUBMIT'), enter('pack.picking', 'SUBMIT')"),
        "resumes both regions": (ORDER, "enter('paid'), enter('packed'), enter('review')"),
        "! leaves early": (PAUSABLE, "enter('a'), enter('end')"),
        "! leaves one region early": (
            ORDER,
            "enter('draft'), enter('work'), enter('packed'), enter('review', 'PICKED')",
        ),
        "! resumes elsewhere": (PAUSABLE, f"{to_pause}, enter('c', 'RESUME')"),
        "! ignores its answer": (PAUSABLE, "enter('b'), r.send('BACK'), wait_for_event(['N', 'BACK']), enter('c')"),
    }
    source = [f"with run({name!r}, machine={machine}) as r: {body}" for name, (machine, body) in runs.items()]
    _, client = lab.record(["from agent_hook import *", *source])
    assert {run.name: [each.code for each in run.findings] for run in client.history.runs} == {
        name: ["illegal-transition"] * name.startswith("!") for name in runs
    }


def test_reach_knows_history_and_the_guards_that_must_fail(lab):
    _, client = lab.record(program("enter('a'), enter('b', 'N'), enter('paused', 'PAUSE')", machine=PAUSABLE))
    assert client.data("reach b")["events"] == ["RESUME"]
    client.do(f"goto {client.calls('enter')[0].entry.seq}")
    assert "N [not is_urgent] → work.b" in client.do("reach b")


def test_reach_finishes_independent_regions_one_after_another(lab):
    def region(number):
        steps = {f"s{n}": {"on": {f"N{number}": f"s{n + 1}"}} for n in range(6)}
        return {"initial": "s0", "states": steps | {"s6": {"type": "final"}}}

    both = {"type": "parallel", "onDone": "end", "states": {f"r{number}": region(number) for number in range(12)}}
    client = lab.open(lab.write(json.dumps({"initial": "all", "states": {"all": both} | END}), "m.json"))
    assert len(client.data("reach end")["events"]) == 72


def test_refusals_count_within_one_state_only(lab):
    _, client = lab.record(
        f"""
        from agent_hook import *
        def refusing(name, inside=lambda: refuse("N")): step(inside, name=name)()
        with run("wanders"): refusing("a"), refusing("b"), refusing("c")
        with run("stuck", machine={PAUSABLE}):
            for _ in range(3): refusing("work", lambda: refusing("a"))
        """
    )
    codes = [[each.code for each in run.findings if each.code != "oscillation"] for run in client.history.runs]
    assert codes == [[], ["decision-exhausted"]]
