"""`needs_approval`: held inside the program's call, or handed to it and shown as idle."""

from tests.hook.adapters.test_openai_agents import (
    MODES,
    SHOP,
    calls_of,
    needs_built_in_tools,
    program_text,
    pytestmark,
    reports,
)

__all__ = ["pytestmark"]

TWO_AT_ONCE = """
    def closer():
        asked = [ask("close", account="A"), ask("close", account="B"), ask("refund", order="C")]
        return Agent(name="Closer", tools=[close, refund], model=script(asked, "Done."))

    def manager():
        tool = closer().as_tool("consult", "Asks.")
        return Agent(name="Manager", tools=[tool], model=script([ask("consult", input="go")], "Managed."))
"""


def by_account(client, count=2):
    return {hold.prompt["args"]["account"]: hold.id for hold in client.holds(count)}


def next_two(client, earlier):
    client.until(lambda: not {hold.id for hold in client.debugger.source.status.holds} & set(earlier.values()))
    return by_account(client)


def test_each_of_two_approvals_gets_its_own_answer_inside_the_program_s_call(lab):
    source = """
        for mode in MODES:
            attempt(mode, closer())
            attempt(mode, manager())
        attempt("streamed", manager())
    """
    program, client = lab.debug([SHOP, TWO_AT_ONCE, source], "interrupt")
    holds = {}
    for _ in range(2 * len(MODES)):
        holds = next_two(client, holds)
        client.do(f"select {holds['B']}")
        assert "not JSON" in client.refusal("send reject too risky")
        assert "string" in client.refusal('send approve {"args": {"account": 7}}')
        assert "Accepted: approve, reject" in client.refusal("send yes")
        client.do('send approve {"args": {"account": "Z"}}', f"select {holds['A']}")
        client.do('send reject {"reason": "too risky"}')
    next_two(client, holds)
    client.do("abort")
    *seen, aborted = reports(program)
    assert aborted["error"].startswith("Aborted") and "close" not in str(aborted["ran"])
    assert [(each["final"], each["pending"]) for each in seen] == [("Done.", []), ("Managed.", [])] * 3
    for each in seen:
        assert sorted(each["ran"]) == [["close", "Z"], ["refund", "C", 1, None]]
    for each in seen[0::2]:
        assert each["sent"][-1][-3:] == ["too risky", "closed Z", "refunded 1"]


def test_continue_and_detach_hand_over_what_the_program_would_have_got(lab):
    source = """
        for mode in (*MODES, "run"):
            agent = closer()
            state = attempt(mode, agent).to_state()
            for item in state.get_interruptions():
                state.approve(item)
            attempt(mode, agent, state)
    """
    plain = reports(lab.start([SHOP, TWO_AT_ONCE, source]))
    program, client = lab.debug([SHOP, TWO_AT_ONCE, source], "interrupt")

    def held():
        holds = client.debugger.source.status.holds
        return {hold.prompt["args"]["account"]: hold.id for hold in holds if "continue" in hold.allows}

    answered = set()
    for moves in (("send approve", "continue"), ("continue", "continue"), ("continue", "continue"), ("detach",)):
        client.until(lambda: len(set(held().values()) - answered) == 2)
        holds = held()
        answered.update(holds.values())
        for account, move in zip("AB", moves, strict=False):
            client.do(f"select {holds[account]}", move)
    seen = reports(program)
    for each in seen + plain:
        each["ran"].sort()
    assert seen[2:] == plain[2:]
    assert (seen[0]["pending"], seen[0]["ran"][0]) == (["close"], ["close", "A"])
    assert (seen[1]["final"], seen[1]["ran"]) == ("Done.", [["close", "B"]])


def test_an_approval_that_the_program_has_is_idle_until_its_resume_joins_the_run(lab):
    source = """
        from agents import RunState

        for mode, agent in [*((mode, closer()) for mode in MODES), ("run", manager())]:
            saved = attempt(mode, agent).to_state().to_string()
            input()
            state = asyncio.run(RunState.from_string(agent, saved))
            first, second = state.get_interruptions()
            state.approve(first)
            state.reject(second)
            attempt(mode, agent, state)
        attempt("run", closer())
    """
    program = lab.launch([SHOP, TWO_AT_ONCE, source], "--break", "error")
    client = lab.attach(program)
    holds = {}
    for _ in range(4):
        holds = next_two(client, holds)
        assert client.history.open_runs == 1
        client.do(f"select {holds['A']}")
        assert "resumes the run itself" in client.refusal("send approve")
        program.type()
    seen = reports(program)
    assert [each["final"] for each in seen[1::2]] == ["Done.", "Done.", "Done.", "Managed."]
    assert [each["ran"] for each in seen[1::2]] == [[["close", "A"]]] * 4
    client.until(lambda: client.history.exited)
    assert [row for row in calls_of(client) if row.lstrip().startswith("run")] == [
        *["run Closer ok"] * 3,
        *("run Manager ok", "      run Closer interrupted", "      run Closer ok"),
        "run Closer interrupted",
    ]
    assert calls_of(client)[:8] == [
        *("run Closer ok", "  step Closer ok", "    model ScriptedModel ok", "    tool refund ok"),
        *["    idle approve | reject ok"] * 2,
        *("    tool close ok", "    model ScriptedModel ok"),
    ]


def test_a_resume_that_answers_only_some_leaves_the_rest_idle_in_the_same_run(lab):
    source = """
        import agent_hook

        for mode in MODES:
            for agent in (closer(), manager()):
                result = attempt(mode, agent, attempt(mode, agent).to_state())
                while result.interruptions:
                    state = result.to_state()
                    state.approve(result.interruptions[0])
                    result = attempt(mode, agent, state)
    """
    plain = reports(lab.start([SHOP, TWO_AT_ONCE, source]))
    program, client = lab.record([SHOP, TWO_AT_ONCE, source])
    assert reports(program) == plain
    rows = calls_of(client)
    assert [row for row in rows if row.startswith("run")] == ["run Closer ok", "run Manager ok"] * 3
    assert [row.strip() for row in rows].count("tool close ok") == 2 * 6
    assert rows.count("    tool consult ok") == 3


@needs_built_in_tools
def test_a_built_in_tool_is_approved_and_held_but_not_edited(lab):
    source = program_text("shell_approval")
    program, client = lab.debug([SHOP, source], "interrupt", "tool shell", "error")
    for _ in MODES:
        assert client.at() == "at event shell"
        assert client.debugger.hold.prompt["args"]["action"]["commands"] == ["a"]
        assert "not a function tool" in client.refusal('send approve {"args": {}}')
        assert client.at("send approve") == "before tool shell"
        assert "only as the model asked" in client.refusal('set args.action.commands ["c"]')
        assert client.at("continue") == "error tool shell"
        assert client.at("continue") == "at event shell"
        client.do("send reject")
    assert [(each["final"], each["ran"]) for each in reports(program)] == [("Done.", [["a"]])] * 3


def test_a_hosted_approval_is_named_and_so_is_an_edit_that_was_not_approved(lab):
    source = """
        asking = {"type": "mcp_approval_request", "id": "m1", "name": "wipe", "arguments": "{}", "server_label": "ops"}
        hosted = agents.HostedMCPTool({"type": "mcp", "server_label": "ops", "require_approval": "always"})
        replies = [ask("close", account="A")], [responses.response_output_item.McpApprovalRequest(**asking)]
        attempt("run", Agent(name="Ops", tools=[close, hosted], model=script(*replies)))
    """
    program, client = lab.debug([SHOP, source], "interrupt", "tool close")
    assert client.at("send approve") == "before tool close"
    assert "warning: needs_approval judged the model's arguments" in client.do('set args.account "B"')
    client.do("continue")
    assert reports(program)[0]["pending"] == ["wipe"]
    [said] = [line for line in program.stderr.splitlines() if "cannot hold" in line]
    assert "`break interrupt` cannot hold the approval of wipe" in said
