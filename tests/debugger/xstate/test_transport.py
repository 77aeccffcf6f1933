"""The manual's own code blocks."""

from tests.debugger.xstate import programs as js

pytestmark = js.needs_packages

USAGE = js.manual_blocks()[1] + "process.stdin.destroy();"
SHOW_THE_END = (
    'actor.subscribe({ complete: () => console.log("ended with", JSON.stringify(actor.getSnapshot().output)) });'
)


def refusals(client):
    return [(each.first.event, each.first.cause, each.first.by_hand) for each in client.calls("refusal")]


def test_send_moves_the_real_machine_and_a_refused_event_never_reaches_it(lab):
    program = js.launch(lab, js.V5, USAGE, SHOW_THE_END)
    client = lab.attach(program)
    assert "read-only" not in client.do("wait")
    assert "only `send`" in client.refusal("pause")
    assert "unknown-event" in client.refusal("send NOPE")
    assert "isSigned said no" in client.refusal('send APPROVE {"by": {"name": "bob"}}')
    assert "Cannot read" in client.refusal("send APPROVE")  # The guard throws, which would have ended the actor.
    assert "an object" in client.refusal("send NOTE [1]")
    assert refusals(client) == [
        ("NOPE", "unknown-event", True),
        ("APPROVE", "rejected-by-guard", True),
        ("APPROVE", "invalid-payload", True),
        ("NOTE", "invalid-payload", True),
    ]
    assert client.do("send note") == "sent NOTE to writer"
    assert client.data("print state.notes") == 1
    client.do("send NOTE", "wait")
    lab.agdbg("exec", "-c", "wait", "-c", 'send APPROVE {"by": {"name": "ada"}}')
    client.until(lambda: any(each.name == "publish" for each in client.history.tool_calls))
    client.holds(0)
    client.do("send CANCEL")  # The machine is not idle: it waits for a child that never ends.
    assert 'ended with {"notes":2}' in program.finish()
    client.until(lambda: client.source.is_over)
    error = client.calls("tool")[1].error
    assert (error.type, error.message) == ("RangeError", "no index")
    assert client.calls("run")[0].result == {"notes": 2}


def test_it_works_on_xstate_6_and_knows_its_functions(lab):
    program = js.launch(lab, js.V6_WITH_INLINE_CHILD, USAGE)
    client = lab.attach(program)
    client.do("wait")
    assert list(client.debugger.hold.accepts) == ["AGAIN", "APPROVE"]
    assert "rejected-by-guard" in client.refusal('send APPROVE {"by": "bob"}')
    client.do('send APPROVE {"by": "ada"}')
    program.finish()
    client.until(lambda: client.source.is_over)
    assert [(each.entry.name, each.entry.status) for each in client.calls("run")] == [
        ("writer", "ok"),
        ("critic", "ok"),
    ]


def test_an_event_goes_to_the_selected_machine_or_its_parent_and_never_to_a_stranger(lab):
    two = """
        import { createActor, createMachine } from "xstate";
        const child = createMachine({ id: "child", initial: "a",
          states: { a: { on: { POKE: "b" } }, b: { on: { POKE: "a" } } } });
        const parent = createMachine({ id: "parent", initial: "busy", states: {
          busy: { invoke: { src: child, onDone: "over" }, on: { CANCEL: "over" } }, over: { type: "final" } } });
        const other = createMachine({ id: "other", initial: "a", context: () => { const c = {}; c.self = c; return c; },
          states: { a: { on: { PAY: "paid" } }, paid: {} } });
        for (const machine of [parent, other]) {
          const actor = createActor(machine, { inspect: inspector.inspect }).start();
          actor.subscribe((now) => console.log(machine.id, now.value));
        }
    """
    program = js.launch(lab, js.TRANSPORT, two)
    client = lab.attach(program)
    child = next(hold for hold in client.holds(2) if hold.name == "child")
    client.do(f"select {child.id}")
    assert "unknown-event" in client.refusal("send PAY")
    assert client.do("send CANCEL") == "sent CANCEL to parent"
    program.printed("parent over")
    assert "paid" not in program.stdout


def test_without_agdbg_the_transport_does_nothing(lab, monkeypatch):
    monkeypatch.delenv("STATELY_INSPECT_URL", raising=False)
    until_review = 'actor.subscribe((now) => now.matches("review") && console.log("in review"));'
    assert lab.spawn(["node", js.write(lab, js.V5, USAGE, until_review)]).finish() == "in review\n"
