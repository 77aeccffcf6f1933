"""Each fault is injected into a real process, which must still do its work."""

import signal
import socket
import sys
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest
from websockets.sync.client import connect

from agdbg.sources.recording import recordings
from tests.harness import AGDBG, eventually
from tests.programs import ONE_RUN, SHOP

QUIET = "logging.disable()"
RECEIPT = 'refunded 8812 900\nreceipt {"paid": 900} tier basic\n'
FULL = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({0}, resource.RLIM_INFINITY))"
NO_PORT = """
def forbid(event, args):
    if event == "socket.bind":
        raise PermissionError(13, "Permission denied")
sys.addaudithook(forbid)
"""


def in_pipes(lab, source, *options):
    """The size limit that stands for a full disk would also cut the files that hold a program's output."""
    command = [*AGDBG, "run", "--no-ui", *options] if options else [sys.executable]
    script = '{ "$@" 2>&1 >&3 | cat >&2; } 3>&1 | cat'
    return lab.spawn(["sh", "-c", script, "sh", *command, lab.write(source)])


@pytest.mark.parametrize(
    ("fault", "says"),
    [
        (FULL.format(0), "cannot listen (OSError: [Errno 27]"),
        (NO_PORT, "cannot listen (PermissionError"),
        ("import os; os.makedirs(home := os.environ['AGDBG_HOME']); open(home + '/recordings', 'w')", "cannot write"),
    ],
    ids=["a disk that is full from the start", "no port", "no place for recordings"],
)
def test_a_fault_at_the_start_costs_one_line_and_leaves_nothing_behind(lab, private_home, fault, says):
    program = in_pipes(lab, [SHOP, QUIET, fault, "agent_hook.listen()\nagent_hook.listen()", ONE_RUN])
    assert program.finish() == RECEIPT
    (line,) = program.stderr.splitlines()
    assert says in line
    assert [*private_home.glob("live/*"), *private_home.glob("recordings/*")] == []


def test_a_disk_that_fills_up_costs_one_line_and_the_lost_events_are_counted_even_after_a_kill(lab):
    fill = "import os; size = os.path.getsize(agent_hook._switch.session().journal.path)\n" + FULL.format("size + 20")
    emit = "for n in range({}): agent_hook.emit('n', 'long text ' * 50 + str(n))"
    source = [SHOP, "find_order('1')", fill, emit.format(40), "print('full')\ninput()", emit.format(2), "print('more')"]
    program = in_pipes(lab, [*source, "input()"], "--break", "tool refund")
    program.printed("full")
    assert "no longer recorded" in lab.agdbg("log").stdout
    program.type()
    program.printed("more")
    program.kill()
    assert len(program.stderr.splitlines()) == 1
    client = lab.open(recordings()[0])
    assert client.source.status.lost_events == 42 and client.calls("tool")[0].result["order"] == "1"
    assert [each.entry.name.partition(",")[0] for each in client.calls("fault")] == [
        "42 later events were not recorded"
    ]
    assert "its last 42 events could not be written" in lab.verify("", client, code=2).stderr


def test_clients_that_stall_babble_or_die_cost_nothing_and_do_not_keep_the_program_from_exiting(lab):
    flood = "input()\nfor n in range(24): agent_hook.emit('n', str(n) * 2**19)"
    program = lab.start([SHOP, QUIET, "agent_hook.listen()\nagent_hook.emit('hello', 1)", flood, ONE_RUN])
    process = program.announcement()
    address = ("127.0.0.1", int(process.url.rpartition(":")[2]))
    handshake = (
        "GET / HTTP/1.1\r\nHost: x\r\nUpgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13\r\n"
        f"Sec-WebSocket-Key: {'A' * 22}==\r\nAuthorization: Bearer {process.token}\r\n\r\n"
    ).encode()
    silent, babbling, stalled, broken = (lab.enter_context(socket.create_connection(address)) for _ in range(4))
    silent.sendall(b"GET / HT")
    babbling.sendall(bytes(range(256)) * 8)
    for each in (stalled, broken):
        each.sendall(handshake)
        assert each.recv(12) == b"HTTP/1.1 101"
    broken.sendall(b"\xff" * 64)
    headers = {"Authorization": f"Bearer {process.token}"}
    with connect(process.url, additional_headers=headers, proxy=None) as odd:
        for frame in ("[" * 100_000, b'{"id": 1, "command": {"type": "break", "spec": "\xff"}}'):
            odd.send(frame)
        odd.send('{"id": 2, "command": {"type": "set", "hold": 1, "path": [], "value": {"text": ""}}}')
        assert next(frame for frame in odd if isinstance(frame, str) and '"id":2' in frame)
    follower = lab.spawn([*AGDBG, "log", "--follow"])
    follower.printed("hello")
    follower.kill()
    program.type()
    assert program.finish() == RECEIPT and program.stderr == ""


ADAPTED = """
import agent_hook.adapters.langgraph.topology as topology
from typing import TypedDict
from langgraph.graph import END, START, StateGraph
from agent_hook.capture.tracker import Tracker

class State(TypedDict):
    n: int

def bug(*args, **kwargs):
    raise RuntimeError("a bug")

builder = StateGraph(State)
builder.add_node("add", lambda state: {"n": state["n"] + 1})
builder.add_edge(START, "add")
builder.add_edge("add", END)
graph = builder.compile()
for name, function in vars(topology).items():
    if getattr(function, "__module__", "") == topology.__name__ and hasattr(function, "__code__"):
        if not function.__closure__:
            function.__code__ = bug.__code__
print([graph.invoke({"n": n}) for n in range(2)])
Tracker.__init__ = lambda self, writer: None
print(graph.invoke({"n": 2}))
"""


def test_a_bug_in_an_adapter_costs_one_line(lab):
    pytest.importorskip("langgraph")
    program = lab.start(["import langgraph.graph, agent_hook", ADAPTED], env={"AGDBG": "1"})
    assert program.finish() == "[{'n': 1}, {'n': 2}]\n{'n': 3}\n"
    (line,) = program.stderr.splitlines()
    assert "a bug" in line and len(lab.open(recordings()[0]).calls("fault")) > 1


FORKING = """
import os, threading
agent_hook.listen()

@agent_hook.tool
def split():
    pid = os.fork()
    if pid:
        assert os.waitpid(pid, 0)[1] == 0
    return pid

def busy():
    while not done.is_set():
        state["attempts"] += 1
        find_order("busy")

done = threading.Event()
with agent_hook.run("parent", state=state):
    worker = threading.Thread(target=busy)
    worker.start()
    for n in range(20):
        if not split():
            find_order(f"child {n}")
            os._exit(0)
    done.set()
    worker.join()
"""


def test_a_fork_inside_a_call_beside_a_busy_thread_neither_hangs_nor_touches_the_parents_files(lab):
    program, parent = lab.record([SHOP, FORKING], env={"PYTHONWARNINGS": "ignore"})
    assert program.stderr == "" and parent.history.exited and not parent.calls("fault")
    assert not any("child" in str(call.args) for call in parent.calls("tool"))
    children = [path.read_text() for path in recordings() if path != parent.source.file]
    assert sorted(text.count('"args":{"order":"child') for text in children) == [1] * 20


SERVER = """
import sys, agent_hook, uvicorn
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

@agent_hook.tool
def refund():
    print("refunded")

@agent_hook.tool(name="refund")
async def refund_later():
    print("refunded")

async def blocking(request):
    return JSONResponse(refund())

async def awaiting(request):
    return JSONResponse(await refund_later())

def on_a_thread(request):
    return JSONResponse(refund())

app = Starlette(routes=[Route("/" + each.__name__, each) for each in (blocking, awaiting, on_a_thread)])
uvicorn.run(app, port=0, access_log=False)
print("shut down")
"""


@pytest.mark.parametrize("endpoint", ["blocking", "awaiting", "on_a_thread"])
def test_one_ctrl_c_ends_uvicorn_while_a_request_is_held(lab, endpoint):
    program = lab.launch(SERVER, "--break", "tool refund")
    program.printed("Press CTRL+C")
    url = program.stderr.partition("running on ")[2].split()[0]
    with ThreadPoolExecutor() as pool:
        pool.submit(urllib.request.build_opener(urllib.request.ProxyHandler({})).open, f"{url}/{endpoint}")
        program.printed("To attach")
        program.process.send_signal(signal.SIGINT)
        try:
            assert program.finish() == "shut down\n"
        finally:
            program.kill()


OWN_HANDLER = """
import asyncio, signal

async def request():
    try:
        refund("1", 2)
    except agent_hook.Aborted:
        print("aborted")

async def main():
    stop = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGINT, stop.set)
    own = signal.getsignal(signal.SIGINT)
    await request()
    await stop.wait()
    print("its handler ran, and is back:", signal.getsignal(signal.SIGINT) is own)

asyncio.run(main())
"""


def test_ctrl_c_reaches_any_loops_own_handler_through_a_hold_that_blocks_it(lab):
    program, client = lab.debug([SHOP, OWN_HANDLER], "tool refund")
    client.do("set args.amount 3")  # The branch itself answers this, so it is waiting by then.
    program.process.send_signal(signal.SIGINT)
    assert program.finish() == "aborted\nits handler ran, and is back: True\n"
    eventually(lambda: client.history.exited)
