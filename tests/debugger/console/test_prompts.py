import json
import sys
from pathlib import Path

import pytest

from agdbg.model.request_texts import RequestTexts
from agent_hook.engine.samples import why_unsound
from agent_hook.errors import Refused
from tests.programs import ONE_RUN, SHOP
from tests.provider import Provider, calls, says
from tests.terminal import Terminal

CHAT, LOOPING, STATEFUL, STREAMING, TWO_RUNS = (
    (Path(__file__).with_name("sampled") / f"{name}.py").read_text()
    for name in ("chat", "looping", "stateful", "streaming", "two_runs")
)
TIMES = "\N{MULTIPLICATION SIGN}"


def editor(lab, *swaps):
    """The environment for an `$EDITOR` that makes these replacements, and ends the file with a line break."""
    script = f"""
    import pathlib, sys
    file = pathlib.Path(sys.argv[1])
    text = file.read_text()
    for old, new in {swaps!r}:
        assert old in text, text
        text = text.replace(old, new)
    file.write_text(text.removesuffix("\\n") + "\\n")
    """
    command = f"{sys.executable} -S {lab.write(script, 'editor.py')}"
    return {"EDITOR": command, "VISUAL": command}


def sent(program):
    return [json.loads(line) for line in program.finish().splitlines()]


def test_samples_run_at_once_on_copies_and_compare_models(lab):
    program, client = lab.debug(STATEFUL, "model")
    assert "no reply to pick" in client.refusal("pick 1")
    table = client.do("retry 4 gpt-4o gpt-4o-mini")
    assert "        4    4  an answer" in table and f"B gpt-4o-mini  4 {TIMES} an answer · 4.4k tokens" in table
    assert {name: each["cost"] for name, each in client.data("usage")["models"].items()} == pytest.approx(
        {"gpt-4o": 0.014, "gpt-4o-mini": 0.00084}
    )
    assert "numbered up to 4" in client.refusal("pick 5")
    assert "also changes notes, self.history" in client.do("pick 3")
    assert program.finish().startswith("gpt-4o-mini has 1 and 1") and program.stdout.endswith(" [] []\n")


def test_a_large_number_asks_first_and_a_release_ends_samples_that_hang(lab):
    program, client = lab.debug(STATEFUL, "model")
    asked = lab.agdbg("exec", "-c", "retry 100", code=1).stderr
    assert "This sends 100 requests: about" in asked and "$0.3" in asked and not client.calls("model")[1:]
    assert "from 1 to 500" in client.refusal("retry 0")
    client.do("set args.waits false", "retry 1", "set args.waits true")
    sampling = lab.spawn([sys.executable, "-m", "agdbg", "exec", "-c", "retry 2"])
    client.until(lambda: len(client.calls("model")) == 4)
    client.do("abort")
    program.finish(code=1)
    assert f"2 {TIMES} no reply yet" in sampling.finish()


@pytest.mark.parametrize("way", ["decorated", "found", "hidden"])
def test_a_tool_inside_the_model_call_does_not_run(lab, way):
    wanted = calls(("pay_back" if way == "hidden" else "refund", {"amount": 900}))
    provider = lab.enter_context(Provider([wanted, wanted, says("Sorry."), wanted]))
    program, client = lab.debug(LOOPING, "model", env=provider.env | {"WAY": way})
    table = client.do("retry 3")
    assert "(amount=900)  stopped before the tool" in table and "54 tokens" in table
    assert "cannot be picked" in client.refusal("pick 1")
    assert program.stdout == ""
    client.do("continue")
    assert program.finish().count("paid") == 1


@pytest.mark.parametrize(
    ("request_", "problem"),
    [
        ({"tools": [{"type": "mcp", "server_label": "bank"}]}, "run the tool mcp"),
        ({"tools": [{"type": "web_search_20250305", "name": "web_search"}]}, "run the tool web_search"),
        ({"tools": [{"codeExecution": {}}]}, "run the tool codeExecution"),
        ({"model": "m", "input": "hi", "conversation": "conv_1"}, "would add each sample"),
        ({"tools": [{"type": "function", "name": "web_search"}], "previous_response_id": "resp_1"}, None),
    ],
)
def test_a_request_with_effects_at_the_provider_is_not_sampled(request_, problem):
    assert problem in why_unsound(request_) if problem else why_unsound(request_) is None


def test_a_fork_reaches_a_past_call_for_sampling(lab):
    provider = lab.enter_context(Provider([says("First."), says("Second.")]))
    env = provider.env | {"WAY": "found"}
    _, recorded = lab.record(LOOPING, env=env)
    program, client = lab.replay(LOOPING, recorded, "--live-from", recorded.calls("model")[0].entry.seq, env=env)
    assert f'2 {TIMES} "Second."' in client.do("retry 2")
    client.do("pick 1")
    assert (program.finish(), len(provider.requests)) == ("Second.\n", 3)
    assert "0 added, 0 removed" in lab.agdbg("diff", recorded.source.file, client.source.file, code=1).stdout


def test_a_providers_chunks_are_put_together_and_a_stream_that_is_read_later_is_refused(lab):
    pytest.importorskip("openai")
    provider = lab.enter_context(Provider([lambda _: calls(("refund", {"amount": 900}))]))
    program, client = lab.debug(STREAMING, "model", env=provider.env)
    assert f"2 {TIMES} refund(amount=900)" in client.do("retry 2")
    assert client.at("pick 1") == "before model returning"
    assert "failed: it returns a stream" in client.do("retry 2")
    client.do("continue")
    assert program.finish() == "tool_calls\ntool_calls\n"


def test_only_a_model_is_sampled(lab):
    _, client = lab.debug([SHOP, ONE_RUN], "tool refund", "model")
    assert "no argument called model" in client.refusal("retry 2 other")
    assert "no edit" in client.refusal("keep")
    client.at("continue")
    assert "is for a model call" in client.refusal("retry 2")


def test_a_request_is_edited_through_exec_and_kept_while_the_conversation_grows(lab):
    program, client = lab.debug(CHAT, "model")
    swaps = ("Be brief.", "Be kind."), ("=== user args.messages[1].content ===\nexample", "=== system ===\nAsk first.")
    lab.agdbg("exec", "-c", "edit", "-c", "keep", env=editor(lab, *swaps))
    env = editor(lab, ("Never guess.", "Never guess.\nSmile."))
    lab.agdbg("exec", "-c", "edit args.messages[0].content", "-c", "set args.temperature 0", "-c", "keep", env=env)
    assert "no edit" in client.refusal("keep")
    client.do("delete 1", "continue")
    prompt = "It is day {}.\nBe kind.\nNever guess.\nSmile."
    turns = [[0, prompt.format(day), "Ask first.", *(f"turn {n}" for n in range(day + 1))] for day in range(3)]
    assert sent(program) == [*turns, [0, "You judge.", "Was it good?"]]
    assert "args.messages[0].content does not have what it replaces" in program.stderr
    lab.verify(CHAT, client)


@pytest.mark.parametrize(("words", "later_run"), [(["keep"], 1), (["keep", "keep always"], 0)])
def test_an_edit_is_kept_for_the_rest_of_its_run_unless_always(lab, words, later_run):
    program, client = lab.debug(TWO_RUNS, "model", "tool")
    client.do("set args.temperature 0", *words, "delete 1")
    assert ("until run" in client.do("breaks")) == bool(later_run)
    assert client.at("continue") == "before tool pause"
    assert len(client.data("breaks")) == 2 - later_run
    client.do("continue")
    assert sent(program) == [["first", 0], ["beside", later_run], ["inside", 0], ["first", 0], ["second", later_run]]


def test_an_edit_of_a_long_prompt_with_a_credential_is_kept(lab):
    rules = "Check the order twice.\n" * 120 + "password: hunter22\n"
    program, client = lab.debug(CHAT.replace("Never guess.", f"{rules}Never guess.".replace("\n", "\\n")), "model")
    lab.agdbg("exec", "-c", "edit", "-c", "keep", env=editor(lab, ("Be brief.", "Be kind.")))
    client.do("delete 1", "continue")
    prompts = [request[1] for request in sent(program)[:3]]
    assert prompts == [f"It is day {day}.\nBe kind.\n{rules}Never guess." for day in range(3)]


def test_the_screen_edits_adds_drops_samples_and_keeps(lab):
    program = lab.launch(CHAT, "--break", "model")
    program.announcement()
    screen = lab.enter_context(Terminal(lab, "attach", size=(80, 24), env=editor(lab, ("brief", "kind"))))
    screen.shows("HELD")
    screen.type("e")
    screen.shows("system     It is day 0. Be brief.", "d drop")
    screen.type("\r")
    screen.shows("2  Be brief.")
    screen.type("\x07")
    screen.shows("2  Be kind.")
    screen.type("\x13jdGa\rthanks\x13q")
    screen.shows("K keep")
    screen.type("K:retry 2\r")
    screen.shows(f'2 {TIMES} "fine"')
    screen.type("delete 1\rcontinue\r")
    assert sent(program)[-2] == [1, "It is day 2.\nBe kind.\nNever guess.", "turn 0", "thanks", "turn 1", "turn 2"]


PARTS = [{"part_kind": "system-prompt", "content": "rules"}, {"part_kind": "user-prompt", "content": "hi"}]


@pytest.mark.parametrize(
    ("args", "rows", "added"),
    [
        (
            {"messages": [{"role": "user", "content": [{"text": "hi"}]}], "system": [{"text": "rules"}]},
            ["system args.system[0].text", "user args.messages[0].content[0].text"],
            {"role": "user", "content": [{"text": "more"}]},
        ),
        (
            {"systemInstruction": {"parts": [{"text": "a"}]}, "contents": [{"role": "user", "parts": [{"text": "b"}]}]},
            ["system args.systemInstruction.parts[0].text", "user args.contents[0].parts[0].text"],
            {"role": "user", "parts": [{"text": "more"}]},
        ),
        (
            {"messages": [{"kind": "request", "parts": PARTS}]},
            ["system args.messages[0].parts[0].content", "user args.messages[0].parts[1].content"],
            {"kind": "request", "parts": [{"part_kind": "user-prompt", "content": "more"}]},
        ),
    ],
)
def test_a_message_is_added_in_the_requests_own_shape(args, rows, added):
    request = RequestTexts(args)
    assert [row.heading for row in request.rows] == rows
    assert request.read_document(request.document()) == args
    edited = request.read_document(request.document() + "=== user ===\nmore\n")
    assert (edited.get("messages") or edited["contents"])[1:] == [added]
    for document in ("", request.document() + "=== robot ===\n"):
        with pytest.raises(Refused):
            request.read_document(document)
