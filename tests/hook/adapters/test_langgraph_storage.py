"""A replay works on copies of the checkpointer, the store and the cache, as the recording found them."""

import contextlib
import json
import re
import runpy
import sqlite3
from pathlib import Path

import pytest

from agent_hook import testing
from tests.hook.adapters.langgraph_programs import BASICS, both_ways, finished, needs_langgraph, piece

pytest.importorskip("langgraph.checkpoint.sqlite")
pytestmark = needs_langgraph
PROGRAM = Path(__file__).with_name("langgraph_storage_program.py")
SOURCE = PROGRAM.read_text()


def saved(lab):
    dumps = {}
    for path in lab.folder.glob("*.db"):
        with contextlib.closing(sqlite3.connect(path)) as connection:
            dumps[path.name] = list(connection.iterdump())
    assert dumps
    return dumps


def events_of(client):
    return map(json.loads, Path(client.source.file).read_text().splitlines())


def record_turns(lab, way, *turns):
    return [(env := {"WAY": way, "TURN": turn}, *lab.record(SOURCE, env=env)) for turn in turns]


def without_tools(program):
    return program.stdout.replace("REAL pay\n", "")


@both_ways
def test_each_turn_replays_from_where_it_began_and_leaves_the_databases_alone(lab, way):
    turns = record_turns(lab, way, "start", "yes", "sure")
    assert "'paid': 'paid yes sure'" in turns[-1][1].stdout
    # SQLite dates an item to the whole second, so one from a later turn can look older than the first turn.
    began = min(event["time"] for event in events_of(turns[0][2]) if event["type"] == "start")
    with contextlib.closing(sqlite3.connect(lab.folder / "store.db")) as connection, connection:
        connection.execute("UPDATE store SET created_at = datetime(?, 'unixepoch')", [int(began)])
    before = saved(lab)
    for env, program, client in turns:
        assert lab.verify(SOURCE, client, env=env).stdout == without_tools(program)
    assert saved(lab) == before


def test_a_fork_holds_at_its_call_and_goes_on_in_the_copy(lab):
    *_, (env, _, recording) = record_turns(lab, "sync", "start", "yes", "sure")
    before, seq = saved(lab), recording.calls("tool")[0].entry.seq
    program = lab.launch(SOURCE, "--replay", recording.source.file, "--live-from", seq, env=env)
    client = lab.attach(program)
    client.until(lambda: any(hold.kind == "hold" for hold in client.source.status.holds))
    assert client.at() == "before tool pay"
    client.do('set args.answers "twice"', "continue")
    assert any("'paid': 'paid twice'" in line for line in finished(program))
    assert saved(lab) == before


def test_a_recording_without_notes_starts_at_the_last_checkpoint_before_it(lab):
    _, (env, program, client) = record_turns(lab, "async", "start", "yes")
    events = Path(client.source.file).read_text().splitlines(keepends=True)
    older = lab.folder / "older.jsonl"
    older.write_text("".join(line for line in events if json.loads(line)["type"] != "found"))
    before = saved(lab)
    # The first line shows the question, which the checkpointer has since replaced by the next one.
    assert lab.verify(SOURCE, older, env=env).stdout.splitlines()[1:] == program.stdout.splitlines()[1:]
    assert saved(lab) == before


def test_a_replay_in_a_test_leaves_the_databases_alone(lab, capsys):
    [(_, program, client)] = record_turns(lab, "sync", "start")
    before, main = saved(lab), runpy.run_path(str(PROGRAM))["main"]
    with testing.replay(client.source.file):
        main(lab.folder, {"note": "new"})
    assert capsys.readouterr().out == without_tools(program)
    assert saved(lab) == before


OWN_SQL = PROGRAM.with_name("langgraph_own_sql_program.py").read_text()


def test_two_databases_are_kept_apart_and_the_programs_own_sql_changes_no_checkpoint(lab):
    lab.record(OWN_SQL, env={"SKIP": "1"})
    program, client = lab.record(OWN_SQL)
    before, replay = saved(lab), lab.verify(OWN_SQL, client, env={"CLEAN": "1"})
    assert replay.stdout == program.stdout == "{'said': [None]}\n{'said': ['Ann', 'Ann']}\n"
    assert saved(lab) == before
    for named in ("Forgetful.forget_writes, on the real", "AsyncSqliteSaver.conn", "own DELETE on checkpoints"):
        assert named in replay.stderr


def test_a_programs_own_store_keeps_its_setters_its_rows_and_its_table(lab):
    source = PROGRAM.with_name("langgraph_own_storage_program.py").read_text()
    program, client = lab.record(source)
    assert program.stdout == lab.verify(source, client).stdout == "3 [{'row': ('tea',)}]\n"
    assert "KeyError" not in program.stderr


NO_GRAPH = """
import uuid

import agent_hook
from langgraph.store.sqlite import SqliteStore

with SqliteStore.from_conn_string("notes.db") as store, agent_hook.run("note"):
    store.setup()
    store.put(("notes",), uuid.uuid4().hex, {"text": agent_hook.tool(lambda: "tea", name="ask")()})
"""


def test_a_store_is_left_alone_by_a_program_that_imports_no_graph(lab):
    _, client = lab.record(NO_GRAPH)
    lab.verify(NO_GRAPH, client)
    with contextlib.closing(sqlite3.connect(lab.folder / "notes.db")) as database:
        assert database.execute("SELECT count(*) FROM store").fetchone() == (1,)


PLAIN_GRAPH = """
import agent_hook
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import StateGraph

ask = agent_hook.tool(lambda: "tea", name="ask")
graph = StateGraph(dict).add_node("note", lambda state: {"text": ask()}).set_entry_point("note")
with SqliteSaver.from_conn_string("notes.db") as saver:
    graph.compile(saver).invoke({}, {"configurable": {"thread_id": "1"}})
"""


def test_without_the_adapter_a_replay_stops_before_it_writes(lab):
    env = lab.with_untested_version("langgraph")
    _, client = lab.record(PLAIN_GRAPH, env=env)
    before = saved(lab)
    replay = lab.verify(PLAIN_GRAPH, client, code=1, env=env)
    # LangGraph makes both calls on a pool of threads, so either may come first.
    assert re.search(r"SqliteSaver\.put(_writes)? would change", replay.stderr)
    assert saved(lab) == before


@pytest.mark.parametrize(
    ("write", "named"),
    [
        ('store.batch([PutOp(("notes",), key, {})])', "SqliteStore.batch"),
        ('cache.set({(("notes",), key): (1, None)})', "SqliteCache.set"),
    ],
)
def test_without_the_adapter_a_replay_reads_but_makes_no_batch_or_cache_write(lab, write, named):
    source = f"""
        import uuid, agent_hook
        from langgraph.cache.sqlite import SqliteCache
        from langgraph.store.base import PutOp
        from langgraph.store.sqlite import SqliteStore

        agent_hook.tool(lambda: "tea", name="ask")()
        key, cache = uuid.uuid4().hex, SqliteCache(path="cache.db")
        with SqliteStore.from_conn_string("notes.db") as store:
            store.setup()
            print("read", store.get(("notes",), "none"), flush=True)
            {write}
    """
    env = lab.with_untested_version("langgraph")
    _, client = lab.record(source, env=env)
    before = saved(lab)
    replay = lab.verify(source, client, code=1, env=env)
    assert replay.stdout == "read None\n" and f"{named} would change" in replay.stderr
    assert saved(lab) == before


def test_after_a_tests_replay_the_connection_writes_again(lab):
    from langgraph.checkpoint.sqlite import SqliteSaver

    _, client = lab.record(OWN_SQL)
    with SqliteSaver.from_conn_string(str(lab.folder / "first.db")) as saver:
        with pytest.raises(AssertionError, match="left-over"), testing.replay(client.source.file):
            assert saver.conn.execute("DELETE FROM checkpoints").rowcount == 0
        assert saver.conn.execute("DELETE FROM checkpoints").rowcount == 3


SENDING = piece("writing_channels")


def test_what_a_tool_writes_to_the_channels_is_part_of_its_answer(lab):
    _, client = lab.record([BASICS, SENDING])
    assert lab.verify([BASICS, SENDING], client).stdout == '{"log": ["by the tool", "by the node"]}\n'
