"""`into`, and moving by lines."""

import pytest

from tests.hook.lines.places import debug_till, go, line


@pytest.mark.parametrize("kind", ["plain", "awaited", "streamed", "flowing"])
def test_into_leads_through_the_body_and_back_out_to_the_call(lab, kind):
    program, client = debug_till(lab, kind, f"tool {kind}")
    assert go(client, "into") == kind
    assert go(client, "next") == f"{kind} due"
    assert client.data("locals") == {"prices": [60, 40], "total": 100}
    assert go(client, "step") == "cut"
    assert client.data("print locals.price") == 100
    assert go(client, "set locals.price 200", "finish") == f"{kind} end"
    assert client.data("py due") == 180
    assert go(client, "py due += 1", "next") == f"after tool {kind}"
    assert client.at("continue") == "the end"
    assert program.finish() == "due 181\ntraced False\n"
    assert [each.entry.name for each in client.calls("intervention")] == ["set", "py", "py"]


def test_lines_and_calls_are_one_motion(lab):
    program, client = debug_till(lab, "checkout", "state checkout")
    moves = ["into", "step", "into", "finish", "next", "next", "next"]
    assert [go(client, move) for move in moves] == [
        "checkout",
        "before tool plain",
        "plain",
        "after tool plain",
        "checkout again",
        "checkout end",
        "after step checkout",
    ]
    assert "already run" in client.refusal("into")
    assert go(client, "continue") == "the end" and program.finish() == "due 171\ntraced False\n"


def test_a_move_starts_from_the_selected_frame_and_detaching_ends_the_tracing(lab):
    program, client = debug_till(lab, "checkout", f"line {line('cut')}")
    assert [frame["function"] for frame in client.data("list")["stack"][:5]] == [
        "discounted", "plain", "checkout", "main", "<module>",
    ]  # fmt: skip
    assert "innermost" in client.refusal("down")
    assert client.do("up 2").startswith(f"checkout  {line('checkout')}  first = plain(prices)")
    assert go(client, "down", "next") == "plain end"
    client.do("detach")
    assert program.finish() == "due 171\ntraced False\n"


def test_lines_outside_any_call_can_be_stepped(lab):
    program, client = debug_till(lab, "plain", f"line {line('main')}")
    assert go(client, "delete 1", "step") == "before tool plain"
    assert client.at("next") == "at line <module>" and client.data("locals") == {"DISCOUNT": 10}
    client.do("continue")
    assert program.finish() == "due 90\ntraced False\n"


def test_abort_and_raise_act_at_the_line(lab):
    program, client = debug_till(lab, "plain", f"line {line('cut')}", "error")
    assert go(client, "raise TimeoutError: slow") == "error tool plain"
    assert client.debugger.hold.where.endswith(line("cut"))
    assert go(client, "retry") == "cut"
    client.do("abort")
    assert "due" not in program.finish(1) and "Aborted" in program.stderr


def test_a_recording_with_line_holds_replays(lab):
    program, client = debug_till(lab, "checkout", f"line {line('main')}", f"line {line('plain end')}")
    assert go(client, "continue") == "plain end"
    assert go(client, "set locals.due 50", "py plain([1])", "delete all", "continue") == "the end"
    assert program.finish().startswith("due 95\n")
    replay = lab.agdbg("run", "--replay", client.source.file, "--verify", "till.py", "checkout")
    assert replay.stdout.startswith("due 95\n")
