"""Conversations that the provider holds."""

from pathlib import Path

from tests.hook.adapters.test_clients import needs_clients
from tests.provider import Provider, Scripted, answer_at, calls, fails, says

AGENT = Path(__file__).with_name("held_agent.py").read_text()
REPLIES = calls(("refund", {"amount": 900})), calls(("refund", {"amount": 1800})), says("Done.")


def debug(lab, held_by, path, source=AGENT):
    replies = [answer_at(path, reply, {"model": "m"}) | {"id": f"r{at}"} for at, reply in enumerate(REPLIES)]
    provider = lab.enter_context(Provider([Scripted(verbatim=reply) for reply in replies]))
    return lab.debug(source, "tool refund", env=provider.env | {"HELD_BY": held_by})


def last_prompt(client):
    client.until(lambda: client.history.exited)
    models = client.calls("model")
    assert len({each.entry.run for each in models}) == 1
    return client.do(f"goto {models[-1].entry.seq}", "show")


@needs_clients
def test_a_thread_keeps_its_system_prompt_and_tools_and_an_edit_is_warned_of(lab):
    program, client = debug(lab, "thread", "/messages")
    assert "does not learn" in client.do("holds")
    assert client.at("continue") == "before tool refund"
    assert "did you mean amount?" in client.refusal("set args.amont 1")
    client.at("set args.amount 90", "continue")
    assert program.finish().split() == ["900", "90"]
    shown = last_prompt(client)
    assert all(text in shown for text in ("1 tool offered", "prompt · 6 messages", "Be careful.", "Refund twice."))
    assert "1800" in shown


@needs_clients
def test_a_bound_tool_of_a_thread_stays_bound_and_warns_too(lab):
    _, client = debug(lab, "thread", "/messages", AGENT.replace("pay(", "refund("))
    assert client.at("continue") == "before tool refund"
    assert "does not learn" in client.do("holds")
    assert "without running" in client.do("return null")


@needs_clients
def test_a_chain_of_responses_loses_its_instructions_and_an_edit_of_its_first_reply(lab):
    program, client = debug(lab, "id", "/responses")
    assert client.at("set args.amount 90", "continue") == "before tool refund"
    assert "does not learn" in client.do("holds")
    client.at("continue")
    assert program.finish().split() == ["90", "1800"]
    assert program.stderr.count("lacks your change") == 1
    shown = last_prompt(client)
    assert all(text in shown for text in ("prompt · 5 messages", "Refund twice.", "are not carried over"))
    assert "Be careful." not in shown
    assert [finding.code for finding in client.history.findings.values()] == ["history-rewrite"]


def test_each_id_is_a_run_of_its_own_and_a_conversations_prompt_is_rebuilt(lab):
    def reply(body):
        whole = answer_at("/responses", says(f"Heard {body['input']}."), body) | {"id": f"resp_{body['input']}"}
        return fails(500) if body["input"] == "a2" else Scripted(verbatim=whole)

    provider = lab.enter_context(Provider([reply]))
    _, client = lab.record(Path(__file__).with_name("chained_program.py").read_text(), env=provider.env)
    models = client.calls("model")
    runs = {each.args["input"]: each.entry.run.number for each in models}
    assert runs == {"a1": 1, "a2": 1, "a3": 1, "b1": 2, "b2": 2, "c1": 3, "c2": 3}
    shown = client.do(f"goto {models[-1].entry.seq}", "show")
    assert ("prompt · 3 messages" in shown, "Heard c1." in shown, "Heard b" in shown) == (True, True, False)
