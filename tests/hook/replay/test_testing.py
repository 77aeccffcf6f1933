import sys

from tests.programs import SHOP

SERVER = """
@agent_hook.step
def review():
    return agent_hook.wait_for_event({"APPROVE": None, "REJECT": Rejection})

def handle(order):
    for attempt in range(3):
        try:
            found = find_order(order)
            break
        except Exception:
            continue
    agent_hook.enter("paying")
    return refund(order, found["total"])

if __name__ == "__main__":
    for order in ("1", "2", "3"):
        with agent_hook.run("request"):
            handle(order)
"""


def run_tests(lab, source):
    lab.write(["import threading, pytest, agent, agent_hook.testing as testing", source], "test_it.py")
    done = lab.spawn([sys.executable, "-m", "pytest", "-q", "-s", "test_it.py"])
    assert done.process.wait() == 0, done.stdout
    return done.stdout


def test_one_run_of_a_server_is_exported_and_replayed_around_a_direct_call(lab, private_home):
    _, client = lab.record([SHOP, SERVER])
    lab.agdbg("export", f"{client.source.file}#2", "-o", "request.jsonl")
    assert [call.args["order"] for call in lab.open(lab.folder / "request.jsonl").calls("tool")] == ["2", "2"]
    files = set(private_home.rglob("*"))
    printed = run_tests(
        lab,
        f"""
        @pytest.mark.parametrize("recording", ["request.jsonl", "{client.source.file}#2"])
        def test_same(recording):
            with testing.replay(recording):
                assert agent.handle("2") == {{"paid": 900}}
            assert threading.active_count() == 1

        def test_other():
            with pytest.raises(AssertionError, match="the input of tool find_order differs"):
                with testing.replay("request.jsonl"):
                    agent.handle("9")

        def test_less():
            with pytest.raises(AssertionError, match="left over: enter paying, tool refund"):
                with testing.replay("request.jsonl"):
                    agent.find_order("2")

        def test_off_again():
            assert agent.refund("off", 1)
        """,
    )
    assert "5 passed" in printed and printed.count("refunded") == 1
    assert set(private_home.rglob("*")) == files


def test_scripted_answers_give_the_trail_and_name_the_pending_call(lab):
    lab.write([SHOP, SERVER])
    printed = run_tests(
        lab,
        """
        def test_queues():
            results = {"find_order": [TimeoutError(), {"total": 5}], "refund": ["done"]}
            with testing.script(replies=["hello"], results=results, events=[("REJECT", {"reason": "no"})]) as script:
                assert (agent.ask([]), agent.handle("1")) == ("hello", "done")
                assert agent.review().data == agent.Rejection("no")
            assert script.states == ["paying", "review"]
            assert script.calls[-1] == ("refund", {"order": "1", "amount": 5})

        def test_dry():
            with pytest.raises(AssertionError, match="nothing for tool refund"), testing.script(live=["find_order"]):
                agent.handle("1")
            with pytest.raises(AssertionError, match="no event for the wait for APPROVE"), testing.script():
                agent.review()
        """,
    )
    assert "2 passed" in printed and "refunded" not in printed


def test_a_bare_string_is_one_name_and_never_runs_other_tools(lab):
    _, client = lab.record([SHOP, SERVER])
    printed = run_tests(
        lab,
        f"""
        def test_replay():
            with testing.replay("{client.source.file}#2", live="find*", ignore="args.order"):
                agent.handle("2")
            with testing.replay("{client.source.file}#2", ignore="args.order"):
                agent.handle("9")
            with pytest.raises(ValueError, match="ignore order: a path starts with args"):
                with testing.replay("{client.source.file}#2", ignore="order"):
                    pass

        def test_script():
            with testing.script(live="find*", results=dict(refund=["done"]), events="APPROVE"):
                assert (agent.handle("1"), agent.review().type) == ("done", "APPROVE")
        """,
    )
    assert "2 passed" in printed and "refunded" not in printed


def test_a_script_checks_its_queues_raises_classes_and_keeps_real_arguments(lab):
    lab.write([SHOP, SERVER])
    printed = run_tests(
        lab,
        """
        @pytest.mark.parametrize("queues, named", [
            ({"results": {"refund": "paid"}}, "results.'refund'. must be a list of answers, not str"),
            ({"results": {"refund": {"ok": True}}}, "not dict"),
            ({"results": ["paid"]}, "results must be a dict"),
            ({"replies": "hello"}, "replies must be a list"),
            ({"replies": {"role": "assistant"}}, "replies.'role'. must be a list"),
        ])
        def test_no_queue(queues, named):
            with pytest.raises(TypeError, match=named), testing.script(**queues):
                pass

        def test_class():
            with testing.script(results={"refund": [TimeoutError]}), pytest.raises(TimeoutError):
                agent.refund("1", 1)
            with pytest.raises(AssertionError, match="UnicodeDecodeError for tool refund needs arguments"):
                with testing.script(results={"refund": [UnicodeDecodeError]}):
                    agent.refund("1", 1)

        def test_arguments():
            lock = threading.Lock()
            messages = [{"token": "abc", "pair": (1, b"x"), "lock": lock}]
            with testing.script(replies=["hello"]) as script:
                agent.ask(messages)
                messages[0].clear()
            assert script.calls[0][1]["messages"] == [{"token": "abc", "pair": (1, b"x"), "lock": lock}]
        """,
    )
    assert "7 passed" in printed and "refunded" not in printed
