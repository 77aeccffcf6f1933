"""Each detector as a pure fold: what it reports, and the normal work beside it that it must not."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_hook.protocol import events
from agent_hook.protocol.events import Failure
from agent_hook.protocol.values import placeholder
from tests.hook.findings.script import SCHEMA, TOOLS, Script, asks_for, assistant, user


def test_a_loop_is_one_finding_that_grows(script):
    calls = [script.tool("search", query="x") for _ in range(2)]
    assert script.codes == []
    calls += [script.tool("search", query="x") for _ in range(4)]
    finding = script.only("loop")
    assert (finding.seq, finding.evidence) == (calls[2], calls)
    assert "6 times" in finding.message


def test_nearly_the_same_call_is_a_loop_too(script):
    for word in ("cheap", "cheapest", "budget", "low"):
        script.model()
        script.tool("search", "No results were found.", query=f"direct flights from Paris to Rome on Monday {word}")
    script.only("loop")


@pytest.mark.parametrize(
    "normal_work",
    [
        lambda script, n: script.tool("poll", f"{n}% done", job=1),
        lambda script, n: (
            script.model(),
            script.tool("email", "sent", to=n, body="the same long words for everyone here"),
        ),
        lambda script, n: script.tool("read", file=placeholder("opaque", "File")),
        lambda script, n: (script.tool("edit", f"wrote {n}", text=n), script.tool("test", f"{9 - n} failed")),
    ],
    ids=["polling", "mailing", "not captured", "edit and retest"],
)
def test_normal_work_is_no_loop(script, normal_work):
    for n in range(9):
        normal_work(script, n)
    assert script.codes == []


@pytest.mark.parametrize("cycle", ["ab", "abc"])
def test_a_cycle_of_calls_is_one_oscillation(script, cycle):
    for name in cycle * 6:
        script.tool(name)
    assert " → ".join(cycle + "a") in script.only("oscillation").message


@pytest.mark.parametrize(("makes_progress", "codes"), [(False, ["oscillation"]), (True, [])])
def test_a_cycle_of_states_oscillates_unless_the_state_moves(script, makes_progress, codes):
    for turn, name in enumerate(["draft", "review"] * 6):
        script.state({"version": turn * makes_progress, "messages": [user("again")] * turn})
        script.add(events.Enter(call=script.run, state=name))
    assert script.codes == codes


@pytest.mark.parametrize(
    "result", ["Error: no seats", {"error": "no seats"}, '{"success": false}', "ValueError: no seats"]
)
def test_a_tool_error_is_a_note_and_its_repeat_a_warning(script, result):
    script.tool("book", result, n=1)
    assert script.only("tool-error").severity == "note"
    script.tool("book", result, n=2)
    assert script.only("tool-error").severity == "warning"


def test_a_result_that_only_mentions_errors_is_none(script):
    for n, result in enumerate(["Errors: 0", "error rate is low", {"error": None}, "no error"]):
        script.tool("check", result, n=n)
    assert script.codes == []


@pytest.mark.parametrize(
    ("name", "arguments", "code", "message"),
    [
        ("refund", '{"amount": 900}', "invalid-arguments", "args.amount: 900 breaks the constraint maximum 500"),
        ("refund", '{"amount": ', "invalid-arguments", 'not JSON: {"amount":'),
        ("refnd", "{}", "unknown-tool", "did you mean refund?"),
    ],
)
def test_a_request_is_checked_against_the_tools_offered(script, name, arguments, code, message):
    script.model(asks_for("refund", '{"amount": 5}'), tools=TOOLS)
    script.model(asks_for(name, arguments), tools=TOOLS)
    assert message in script.only(code).message


def test_fenced_json_is_valid_only_where_a_framework_parses_the_reply(script):
    reply, wanted = '```json\n{"amount": 5}\n```', {"type": "json_schema", "schema": SCHEMA}
    script.model(reply, response_format=wanted | {"mode": "prompted"})
    assert script.codes == []
    script.model(reply, response_format=wanted)
    assert script.codes == ["invalid-output"]


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (assistant(None), "is empty"),
        ({"choices": [{"message": assistant('{"amo'), "finish_reason": "length"}]}, "cut off"),
        (json.dumps(SCHEMA), "the schema itself"),
        ("Sure! Here it is", "is not JSON"),
        ('{"amount": "5"}', 'reply.amount: "5" breaks the constraint type "number"'),
    ],
)
def test_an_invalid_reply_and_its_repairs_are_one_finding(script, reply, message):
    wanted = {"type": "json_schema", "json_schema": {"schema": SCHEMA}}
    calls = [script.model(each, response_format=wanted) for each in (reply, "again", '{"amount": 5}', '{"amount": 6}')]
    finding = script.only("invalid-output")
    assert message in finding.message and "attempt 3 succeeded" in finding.message
    assert finding.evidence == calls[:3]


def test_a_parse_error_shows_the_raw_reply(script):
    reply = script.model("Sure! {oops")
    script.call("step", "parse", {}, error=("JSONDecodeError", "Expecting value"))
    assert "Sure! {oops" in script.only("parse-error").message and script.findings[0].evidence[0] == reply
    script.model(), script.tool("fetch")
    script.call("step", "parse", {}, error=("JSONDecodeError", "the tool's result, not the reply"))
    script.only("parse-error")


def test_an_unfilled_variable_is_named_once_and_code_is_not(script):
    harmless = 'Use {"a": 1}, `{name}`, /users/{id}, \\frac{ab}{cd} and\nprint(f"{total}")\n```\n{block}\n```'
    script.model(messages=[user(harmless)])
    for question in "ab":
        script.model(messages=[{"role": "system", "content": "Help {customer} with {{ topic }}."}, user(question)])
    assert "{customer}, {{ topic }}" in script.only("unfilled-template").message


def test_a_missing_field_lists_the_keys_and_the_nearest(script):
    script.state({"user": {"tier": 1, "name": "a"}})
    script.call("step", "s", {}, error=("KeyError", "'x'", '  File "a.py"\n    prices["x"]\n'))
    script.call("step", "s", {}, error=("KeyError", "'teir'", '  File "a.py"\n    t = state["user"]["teir"]\n'))
    assert "state.user.teir, but there is only: tier, name; did you mean tier?" in script.only("missing-field").message


def test_a_context_jump_names_the_message_but_an_image_is_none(script):
    messages = [user("go")]
    image = user("data:image/png;base64," + "abcdefghijklmnopqrstuvwxyz" * 9000)
    for more in (
        [],
        [image],
        [asks_for("read", "{}"), {"role": "tool", "tool_call_id": "1", "content": "word " * 9000}],
    ):
        messages += more
        script.model(str(len(messages)), messages=messages)
    assert "tool message [3] from read" in script.only("context-jump").message


@pytest.mark.parametrize(("words", "severity"), [([9000], "warning"), ([3000] * 3, "note")])
def test_a_context_jump_is_a_warning_only_where_one_message_makes_it(script, words, severity):
    script.model(messages=[user("go")])
    script.model(messages=[user("go"), *(user("word " * count) for count in words)])
    assert script.only("context-jump").severity == severity


def test_different_commands_that_slowly_fail_without_a_word_get_only_notes(script):
    for word in ("a", "b"):
        script.call("tool", "Bash", {"command": f"grep {word}"}, error=("ToolError", "Exit code 1"), seconds=90)
    assert sorted(script.codes) == ["pending", "tool-error", "tool-error"]
    assert {finding.severity for finding in script.findings} == {"note"}


def test_a_sliding_window_is_one_rewrite_and_separate_prompts_are_none(script):
    system = {"role": "system", "content": "Be brief."}
    for n in range(3):
        script.model(messages=[system, user("example"), assistant("answer"), user(f"item {n}")])
    assert script.codes == []
    turns = [each for n in range(9) for each in (user(f"q{n}"), assistant(f"a{n}"))]
    for end in range(5, 15, 2):
        script.model(messages=[{"role": "system", "content": "Chat."}, *turns[end - 5 : end]])
    assert "4 prompts in a row" in script.only("history-rewrite").message


def test_answering_the_same_nudge_is_a_stall_but_chatting_and_sampling_are_not(script):
    messages = []
    for n in range(4):
        messages += [user(f"question {n}")]
        script.model(f"answer {n}", messages)
    for n in range(4):
        script.model(f"sample {n}", [user("a poem")])
    assert script.codes == []
    for n in range(5):
        messages += [assistant(f"thinking {n}"), user("continue")]
        script.model(f"thinking {n + 1}", messages)
    assert "5 times" in script.only("stall").message


def test_a_long_call_is_pending_but_time_held_does_not_count(script):
    call = script.add(events.Start(call=script.run, kind="tool", name="slow"))
    hold = events.Hold(id=1, kind="hold", run=script.run, call=call, subject="tool", name="slow", phase="before")
    script.add(events.Held(call=call, hold=hold))
    script.time += 500
    script.fold.tick(script.time, 0)
    script.add(events.Released(call=call, hold=1, how="continue"))
    script.fold.tick(script.time + 59, 0)
    assert script.codes == []
    script.fold.tick(script.time + 61, 0), script.fold.tick(script.time + 99, 0)
    assert script.only("pending").seq == call


def test_refusals_are_grouped_with_their_retries_and_waits(script):
    for wait in (2, 4):
        script.model(error=("RateLimitError", "Error code: 429"))
        script.time += wait
    script.model()
    assert "2 times, with 6.0 s between retries; then it went through" in script.only("rate-limit").message


def test_an_overflow_and_a_frameworks_limit_are_errors(script):
    script.model(error=("BadRequestError", "This model's maximum context length is 8192 tokens"))
    script.add(events.End(call=script.run, status="error", error=Failure(type="MaxTurnsExceeded", message="10")))
    assert [(each.code, each.severity) for each in script.findings] == [
        ("context-overflow", "error"),
        ("budget-exhausted", "error"),
    ]


KEYS = [
    "messages",
    "role",
    "content",
    "tool_calls",
    "function",
    "name",
    "arguments",
    "tools",
    "parameters",
    "choices",
    "message",
    "type",
    "text",
    "response_format",
    "json_schema",
    "schema",
    "error",
    "output",
    "parts",
    "$ref",
]
shapes = st.recursive(
    st.none() | st.integers(0, 2) | st.sampled_from(["", "user", "tool", "json_schema", "function_call", "{", "{x_y}"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=4),
    max_leaves=12,
)


@given(
    st.lists(
        st.tuples(st.sampled_from(["model", "tool", "step"]), st.dictionaries(st.sampled_from(KEYS), shapes), shapes),
        max_size=5,
    )
)
def test_payloads_of_any_shape_give_findings_that_point_at_real_calls(calls):
    script = Script()
    seqs = {script.call(kind, "n", args, result) for kind, args, result in calls}
    assert all(set(finding.evidence) <= seqs for finding in script.findings)


def three_questions(script, n):
    script.model(asks_for("cart", "{}"), [user(f"question {n}")])
    script.tool("cart", "two apples")
    script.model(f"answer {n}")


@pytest.mark.parametrize(
    "healthy",
    [
        lambda s, n: (s.tool("edit", f"edited {n}.py", file=n), s.tool("lint", "All checks passed!")),
        lambda s, n: (s.model(), s.tool("close", "Ticket updated successfully", id=n, note="one and the same note")),
        lambda s, n: s.tool("check", "this key is invalid", api_key="‹redacted›"),
        lambda s, n: s.model("no", [{"role": "system", "content": f"Is document {n} relevant?"}, user("q")]),
        lambda s, n: s.model(f"Shall I do {n}?", [user("yes"), assistant("?")] * n + [user("yes")]),
        lambda s, n: (s.call("step", "fetch", {}), s.call("step", "store", {})),
        lambda s, n: s.model(json.dumps(SCHEMA), [user(f"Schema {n} for import {{useState}}, echo ${{HOME}}")]),
        lambda s, n: s.tool("read", "Error handling in Go is explicit.", page=n),
        three_questions,
    ],
    ids=["edit and lint", "bulk", "redacted", "grader", "yes", "for loop", "code", "about errors", "questions"],
)
def test_healthy_work_gives_no_finding(script, healthy):
    for n in range(6):
        healthy(script, n)
    assert script.codes == []


def test_an_empty_result_and_a_long_cycle_are_repeats(script):
    for word in "abcd":
        script.model(), script.tool("search", [], query=f"flights from Paris to Rome today {word}")
    for name in "vwxyz" * 3:
        script.tool(name)
    assert script.codes == ["loop", "oscillation"]


def test_a_stream_that_ends_too_early_is_a_note():
    script = Script()
    script.model(error=("IncompleteStream", "it has no finish reason"))
    assert [(finding.code, finding.severity) for finding in script.findings] == [("invalid-output", "note")]
