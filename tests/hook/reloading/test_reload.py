"""Fixing a held program, through a real socket."""

AGENT = """
    import agent_hook

    @agent_hook.tool
    def refund(amount):
        return amount * 100

    with agent_hook.run("support"):
        print("refunded", refund(9))
"""


def fix(lab):
    path = lab.folder / "agent.py"
    path.write_text(path.read_text().replace("amount * 100", "amount + 0"))
    return path


def test_hold_fix_reload_and_retry_and_the_run_replays(lab):
    program, client = lab.debug(AGENT, "tool refund")
    assert client.at("finish") == "after tool refund"
    assert client.source.status.changed_sources == []
    path = fix(lab)
    refusal = lab.agdbg("exec", program.pid, "-c", "retry", code=1).stderr
    assert "agent.py changed on disk, and `retry` would run the old code" in refusal
    client.until(lambda: client.source.status.changed_sources == [str(path)])
    assert client.do("reload").startswith("agent.py: reloaded refund\n`retry` runs")
    assert client.source.status.changed_sources == []
    assert client.do("reload") == "the program already runs what is saved"
    lab.agdbg("exec", program.pid, "-c", "retry", "-c", "wait", "-c", "continue")
    assert program.finish() == "refunded 9\n"
    client.until(lambda: client.source.is_over)
    reloads = [each.field("after") for each in client.calls("intervention") if each.entry.name == "reload"]
    assert reloads == [{"changed": ["agent.py: reloaded refund"], "left_out": [], "running": []}]
    assert "refunded 9\n" in lab.verify(path.read_text(), client).stdout


def test_a_process_that_turned_the_hook_on_itself_must_allow_it(lab):
    for listening, env, is_allowed in [("", {}, False), ("python=True", {}, True), ("", {"AGDBG_PYTHON": "1"}, True)]:
        program = lab.start([f"import agent_hook; agent_hook.listen(pause=True, {listening})", AGENT], env=env)
        client = lab.attach(program)
        client.at()
        fix(lab)
        if is_allowed:
            client.do("reload")
        else:
            assert "AGDBG_PYTHON=1 or listen(python=True)" in client.refusal("reload")
        client.do("detach")
        assert program.finish() == f"refunded {9 if is_allowed else 900}\n"
