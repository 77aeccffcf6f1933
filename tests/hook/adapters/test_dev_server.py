"""`agdbg run -- langgraph dev`, against the real server."""

import contextlib
import shutil
import socket
import urllib.request
from pathlib import Path

import pytest

from tests.environments import ENVS, needs
from tests.harness import eventually
from tests.terminal import Terminal

BIN = ENVS / "langgraph-dev" / "bin"
OFFLINE = {"LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "true"}

pytestmark = [
    needs("langgraph-dev", BIN.exists()),
    pytest.mark.timeout(300),
]


@pytest.fixture
def server(lab):
    """Its command and its address."""
    shutil.copytree(Path(__file__).parent / "dev_server", lab.folder, dirs_exist_ok=True)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
    return [BIN / "langgraph", "dev", "--no-browser", "--port", port], f"http://127.0.0.1:{port}"


def ask(lab, url):
    def is_up():
        with contextlib.suppress(OSError), urllib.request.urlopen(f"{url}/ok", timeout=5):
            return True

    eventually(is_up, "the server")
    return lab.spawn([BIN / "python", "ask.py", url])


def test_without_the_reloader_a_request_is_really_held_and_edited(lab, server):
    command, url = server
    run = [BIN / "agdbg", "run", "--no-ui", "--break", "tool refund", "--", *command, "--no-reload"]
    program = lab.spawn(run, OFFLINE)
    request, client = ask(lab, url), lab.attach(program)
    assert client.at() == "before tool refund" and "the hook failed" not in client.debugger.hold.reason
    assert request.process.poll() is None
    client.do("set args.amount 90", "continue")
    assert request.finish() == "paid 90\n"
    assert "The program goes on" not in program.stderr and "BlockingError" not in program.stdout + program.stderr


def test_with_its_defaults_a_saved_file_shows_as_a_reload_and_the_breakpoint_stays(lab, server):
    command, url = server
    screen = lab.enter_context(Terminal(lab, "run", "--break", "tool refund", "--", *command, env=OFFLINE))

    def edit_and_continue(amount):
        request = ask(lab, url)
        eventually(lambda: "HELD before tool refund" in " ".join(screen.text().split()), screen.text)
        assert request.process.poll() is None
        lab.agdbg("exec", "--timeout", "60", "-c", "wait", "-c", f"set args.amount {amount}", "-c", "continue")
        return request.finish()

    assert edit_and_continue(90) == "paid 90\n"
    source = lab.folder / "shop.py"
    source.write_text(source.read_text().replace('"paid"', '"refunded"'))
    eventually(lambda: "RELOADED shop.py was saved" in " ".join(screen.text().split()), screen.text)
    assert edit_and_continue(9) == "refunded 9\n"
    assert b"DIED" not in screen.raw
