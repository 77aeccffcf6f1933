"""`threads`, `load`, `send` and `fork` on LangGraph's savers for memory and SQLite."""

import contextlib
import sqlite3
import sys

import pytest

from tests.provider import Provider
from tests.starter.imported import REFUNDING, copy_program, imported, statuses
from tests.starter.saved import check_saved_threads

pytest.importorskip("langgraph.checkpoint.sqlite")
FROM_FILE = ("--checkpoints", "shop.db")


def save(lab, *threads):
    lab.spawn([sys.executable, copy_program(lab, "shop"), "shop.db", *threads]).finish()


def files(lab):
    return {path.name: path.read_bytes() for path in lab.folder.glob("shop.db*")}


@pytest.mark.parametrize(
    ("target", "options"),
    [
        ("builder", FROM_FILE),
        pytest.param("async_builder", FROM_FILE, marks=pytest.mark.stacks),
        pytest.param("on_sqlite()", (), marks=pytest.mark.stacks),
        pytest.param("on_async_sqlite", (), marks=pytest.mark.stacks),
    ],
)
def test_a_thread_of_an_ended_process_is_looked_at_forked_and_resumed(lab, target, options):
    save(lab, "A7", "B8", "broken")
    with contextlib.closing(sqlite3.connect(lab.folder / "shop.db")) as database:
        database.execute("ALTER TABLE writes DROP COLUMN task_path")  # LangGraph's saver would migrate this on a read.
    program, client = imported(lab, f"shop.py:{target}", "shop.db", options=options)
    check_saved_threads(program, client, lambda: files(lab))
    refusal = lab.agdbg("run", "--replay", client.source.file, "--verify", f"shop.py:{target}", code=2).stderr
    assert "it goes on from a saved thread" in refusal


@pytest.mark.stacks
def test_an_answer_is_refused_once_the_thread_has_moved_on_and_a_failed_node_runs_again(lab):
    save(lab, "A7", "broken")
    program, client = imported(lab, "shop.py:builder", options=FROM_FILE)
    client.do("load A7")
    save(lab, "A7")
    assert "changed elsewhere" in client.refusal("send resume yes")
    client.do("load A7")
    assert len(client.source.status.holds) == 1
    client.do("send resume yes", "wait", "load broken", "break state look_up")
    assert client.at("send resume") == "before step look_up"
    client.do("set state.request D4", "continue", "wait", "send resume yes", "wait")
    assert program.stdout == "PAID A7 yes for ann\nPAID D4 yes for ann\n"
    program.kill()
    program, client = imported(lab, "shop.py:builder", options=FROM_FILE)
    client.do("start --thread A7 E5", "wait", "send resume yes", "wait")
    assert program.stdout == "PAID E5 yes for ann\n"


@pytest.mark.stacks
def test_threads_in_memory_are_forked_with_their_store_and_replay(lab):
    program, client = imported(lab, "shop.py:in_memory")
    client.do("start --thread one A7", "wait")
    assert "because one has not finished" in client.do("start B8")
    assert sorted(client.do("wait") and statuses(client).values()) == ["waiting", "waiting"]
    client.do("send resume no", "wait")
    assert statuses(client)["one"] == "waiting"
    done = lab.agdbg("run", "--replay", client.source.file, "--verify", "shop.py:in_memory")
    assert done.stdout == program.stdout == "PAID B8 no for None\nBEFORE False\n"
    assert done.stderr.count("returned") == 1

    client.do("load one")
    client.do(f"fork {client.calls('step')[-1].entry.seq}", "wait", "continue", "wait", "send resume copy", "wait")
    client.do("send resume yes", "wait")
    assert program.stdout.endswith("PAID A7 copy for None\nBEFORE False\nPAID A7 yes for None\nBEFORE False\n")


@pytest.mark.stacks
def test_a_saved_tool_approval_is_edited_and_another_graph_cannot_answer_it(lab):
    provider = lab.enter_context(Provider(REFUNDING))
    (lab.folder / "shop.db").touch()
    first, client = imported(lab, "chat.py:langchain()", "ask", options=FROM_FILE, env=provider.env)
    assert client.do("threads") == "no thread is saved in shop.db" and files(lab) == {"shop.db": b""}
    assert "needs a Customer" in client.refusal("start Refund A7.")
    client.do('start --thread chat --context {"name": "Ann"} Refund A7.', "wait")
    first.kill()

    other, client = imported(lab, "shop.py:stopping", options=FROM_FILE)
    assert "this graph has no node" in client.do("load chat") and not client.source.status.holds
    client.do("start --thread stopped A7", "wait")
    assert statuses(client) == {"stopped": "waiting", "chat": "foreign"}
    assert "Refund 900?" in client.do("load stopped", "send resume", "wait")
    other.kill()

    program, client = imported(lab, "chat.py:langchain()", "ask", options=FROM_FILE, env=provider.env)
    assert "needs a Customer" in client.refusal("load chat")
    client.do('load --context {"name": "Ann"} chat', 'send approve {"args": {"amount": 90}}')
    assert client.do("wait").endswith('returned "Paid."') and program.stdout == "RAN 90\n"


@pytest.mark.stacks
def test_a_graph_without_a_checkpointer_takes_turns_and_they_are_kept_as_a_test(lab):
    program, client = imported(lab, "shop.py:counting")
    assert client.do("start Hello.", "wait", "start Again.", "wait").endswith('"content": "3 so far"}]}')
    program.kill()
    lab.agdbg("export", client.source.file, "--pytest", "-o", "test_turns.py")
    assert "1 passed" in lab.spawn([sys.executable, "-m", "pytest", "test_turns.py"]).finish()


@pytest.mark.stacks
def test_wait_ends_at_a_question_while_another_run_is_held(lab):
    _, client = imported(lab, "shop.py:in_memory")
    assert client.at("break state look_up", "start A7") == "before step look_up"
    client.do("delete all", "start B8")
    assert "Refund 900?" in client.do("wait")
