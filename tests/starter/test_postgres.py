"""Saved threads in a real Postgres, on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from agdbg.sources.recording import recordings
from tests.environments import ENVS, needs
from tests.starter.imported import copy_program, imported, statuses
from tests.starter.saved import check_saved_threads

PYTHON = ENVS / "postgres/bin/python"
INITDB = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
PASSWORD = "correct-horse"
pytestmark = needs("postgres", PYTHON.exists() and INITDB)


def postgres(name, *arguments):
    """Postgres refuses to run as root."""
    user = "postgres" if os.getuid() == 0 else None
    command, env = [INITDB.with_name(name), *arguments], os.environ | {"PGPASSWORD": PASSWORD}
    return subprocess.run(command, user=user, cwd="/", env=env, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.fixture(scope="module")
def port():
    with tempfile.TemporaryDirectory() as folder, socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
        probe.close()
        Path(folder, "password").write_text(PASSWORD)
        if os.getuid() == 0:
            shutil.chown(folder, "postgres")
        data = f"--pgdata={folder}/data"
        postgres("initdb", data, "--no-sync", "-U", "ann", "-A", "password", f"--pwfile={folder}/password")
        options = f"-h 127.0.0.1 -p {port} -k '' -F"
        postgres("pg_ctl", data, "-o", options, "-l", f"{folder}/log", "--wait", "start")
        try:
            yield port
        finally:
            postgres("pg_ctl", data, "-m", "immediate", "--wait", "stop")


@pytest.fixture
def url(port, tmp_path):
    postgres("createdb", "-h", "127.0.0.1", "-p", str(port), "-U", "ann", tmp_path.name)
    return f"postgresql://ann:{PASSWORD}@127.0.0.1:{port}/{tmp_path.name}"


def dump(url):
    return [
        line for line in postgres("pg_dump", url).splitlines() if not line.startswith(("\\restrict", "\\unrestrict"))
    ]


def leaks(lab, password):
    return [path for path in lab.folder.rglob("*") if path.is_file() and password.encode() in path.read_bytes()]


@pytest.mark.parametrize("target", ["builder", "async_builder", "on_postgres", "on_async_postgres"])
def test_a_thread_of_an_ended_process_is_looked_at_forked_and_resumed(lab, url, target):
    lab.spawn([PYTHON, copy_program(lab, "shop"), url, "A7", "B8", "broken"]).finish()
    options = ("--checkpoints", url) if "builder" in target else ()
    program, client = imported(lab, f"shop.py:{target}", *([] if options else [url]), options=options, python=PYTHON)
    check_saved_threads(program, client, lambda: dump(url))
    assert leaks(lab, PASSWORD) == []


def test_only_a_start_makes_the_tables(lab, url):
    _, client = imported(lab, "shop.py:async_builder", options=("--checkpoints", url), python=PYTHON)
    empty = dump(url)
    assert client.do("threads") == f"no thread is saved in {url.replace(f'ann:{PASSWORD}@', '')}"
    assert "there is no thread" in client.refusal("load A7") and dump(url) == empty
    client.do("start --thread A7 A7", "wait")
    assert statuses(client) == {"A7": "waiting"}


def test_a_wrong_or_malformed_password_is_never_shown(lab, url):
    wrong = url.replace(PASSWORD, "battery-staple")
    _, client = imported(lab, "shop.py:builder", options=("--checkpoints", wrong), python=PYTHON)
    said = client.refusal("threads") + client.do("start A7", "wait")
    assert said.count("password authentication failed") == 2 and "battery" not in said
    malformed = url.replace(PASSWORD, "battery%zzstaple")
    program = lab.spawn([PYTHON, "-m", "agdbg", "run", "--no-ui", "--checkpoints", malformed, "shop.py:builder"])
    program.finish(2)
    assert "not a valid Postgres URL" in program.stderr and leaks(lab, "battery") == []


def test_a_replay_keeps_two_databases_apart_and_sets_up_neither(lab, url, port):
    program = lab.write((Path(__file__).parents[1] / "hook/adapters/langgraph_own_sql_program.py").read_text())
    urls = [f"{url}_{number}" for number in range(4)]
    for each in urls:
        postgres("createdb", "-h", "127.0.0.1", "-p", str(port), "-U", "ann", each.rpartition("/")[2])

    def run(urls, *options):
        running = lab.spawn([PYTHON, "-m", "agdbg", "run", *options, "--", PYTHON, program], {"URLS": " ".join(urls)})
        assert running.finish() == "{'said': [None]}\n{'said': ['Ann']}\n"
        return running.stderr

    run(urls[:2], "--no-ui")
    [recording], before = recordings(), list(map(dump, urls))
    for pair in (urls[:2], urls[2:]):
        assert f"a connection to 127.0.0.1:{port}" in run(pair, "--replay", recording, "--verify")
    assert list(map(dump, urls)) == before
