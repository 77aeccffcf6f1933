"""The tests' side: decides whether a command can start warm, and asks a server to fork it."""

import ast
import contextlib
import fcntl
import hashlib
import json
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

# The packages that a server imports for a program, by the name of their family. A family shares a server.
_FAMILIES = {
    "clients": "anthropic openai",
    "data": "numpy pandas",
    "http": "aiohttp httpx httpx2 requests",
    "langgraph": "langchain langchain_anthropic langchain_core langchain_openai langgraph",
    "machines": "statemachine transitions",
    **{name: name for name in ("agent_actions", "agents", "boto3", "crewai", "dreadnode", "fastmcp", "google")},
    **{name: name for name in ("litellm", "mcp", "pydantic", "pydantic_ai", "smolagents", "strands")},
}
FRAMEWORKS = {name: family for family, names in _FAMILIES.items() for name in names.split()}
# A program that imports one of these gets the others anyway, so naming them too calls for no server of its own.
_BRINGS = {
    "agents": {"clients", "http", "mcp", "pydantic"},
    "boto3": {"http"},
    "clients": {"http", "pydantic"},
    "langgraph": {"clients", "http", "pydantic"},
    "mcp": {"http", "pydantic"},
    "pydantic_ai": {"clients", "http", "pydantic"},
}
# What a command that starts no script would import when it first prices a call.
_FOR_COMMANDS = {"import genai_prices.data": "genai_prices"}

enabled = forks_programs = False
"""Set for each test by `tests/conftest.py`."""

_servers = []


@contextlib.contextmanager
def shared_servers():
    """For the main pytest process, before it starts its workers. They all use the same servers, which end with it."""
    with tempfile.TemporaryDirectory(prefix="agdbg-tests-", ignore_cleanup_errors=True) as folder:
        os.environ.update(TEST_WARM_FOLDER=folder, TEST_WARM_OWNER=str(os.getpid()))
        yield


def _interpreter_settings(env):
    """Python reads these as it starts, so a fork cannot honour a change in them."""
    names = [name for name in env if name.startswith(("PYTHON", "LC_", "LANG"))]
    honoured = ("PYTHONUNBUFFERED", "PYTHONPATH", "PYTHONDONTWRITEBYTECODE", "LANGCHAIN", "LANGSMITH", "LANGGRAPH")
    return {name: env[name] for name in names if not name.startswith(honoured)}


def _shadows_a_module(env):
    """Whether PYTHONPATH offers another copy of something that a server may have imported."""
    folders = filter(None, env.get("PYTHONPATH", "").split(os.pathsep))
    names = {path.name.partition(".")[0] for folder in folders for path in Path(folder).glob("[!._]*")}
    return any(name in FRAMEWORKS or name == "sitecustomize" or find_spec(name) for name in names)


_USUAL_SETTINGS = _interpreter_settings(os.environ)


def _framework_imports(script, seen=()):
    """The top-level statements that import a framework, there and in the modules beside it, each with its family."""
    try:
        statements = ast.parse(script.read_bytes()).body
    except (OSError, SyntaxError):
        return {}
    named = {}
    for node in statements:
        if isinstance(node, ast.Import):
            named |= {f"import {alias.name}": alias.name.partition(".")[0] for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and not node.level:
            named[ast.unparse(node)] = node.module.partition(".")[0]
    found, beside = {}, {path.stem for path in script.parent.iterdir()}
    for statement, name in named.items():
        if name in beside and name not in seen:
            found |= _framework_imports(script.with_name(f"{name}.py"), (*seen, name))
        elif name not in beside and name in FRAMEWORKS:
            found[statement] = FRAMEWORKS[name]
    return found


def _understand(command):
    """The Python and its arguments, for `python SCRIPT` and `agdbg` commands. None for any other command."""
    first, *rest = command
    if Path(first).name == "agdbg" and Path(first).is_absolute():
        return str(Path(first).with_name("python")), ["-m", "agdbg", *rest]
    if Path(first).name.startswith("python") and rest and (rest[:2] == ["-m", "agdbg"] or rest[0].endswith(".py")):
        return first, rest
    return None


def start(command, folder, env, stdin, stdout, stderr):
    """A `Process` on these file descriptors, or None if the command has to start cold."""
    understood = _understand(command)
    if not enabled or understood is None or _interpreter_settings(env) != _USUAL_SETTINGS:
        return None
    python, arguments = understood
    if _shadows_a_module(env) or (arguments[0] == "-m" and "AGDBG" in env):  # The server imported agdbg without it.
        return None
    if arguments[0] != "-m" and not forks_programs:
        return None
    script = next((word for word in arguments if word.endswith(".py") and forks_programs), None)
    imports = _framework_imports(folder / script) if script else _FOR_COMMANDS
    # Forks of one server share its hash seed and its addresses. A replay gets a server of its own, so that the order
    # of a set and the `id` of an object differ from the recording's, as they do for users.
    connection = _connect(python, _leading(imports.values()), forks_programs and "--replay" in arguments)
    socket.send_fds(connection, [b"!"], [stdin, stdout, stderr])
    request = {"imports": list(imports), "arguments": arguments, "folder": str(folder), "env": env}
    request["forks_programs"] = forks_programs
    connection.sendall(json.dumps(request).encode() + b"\n")
    return Process(command, connection)


def _leading(families):
    return sorted(set(families).difference(*(_BRINGS.get(name, ()) for name in families)))


def _connect(python, *kind):
    """To the server of that kind, which the first worker that needs it starts."""
    folder = Path(os.environ["TEST_WARM_FOLDER"])
    address = str(folder / hashlib.sha256(repr((python, kind)).encode()).hexdigest()[:8])
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not os.path.exists(address):
            _start_server(python, address)
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(address)
    return connection


def _start_server(python, address):
    left_out = ("AGDBG", "PYTHONPATH", "PYTHONDONTWRITEBYTECODE")
    env = {name: value for name, value in os.environ.items() if not name.startswith(left_out)}
    command = [python, Path(__file__).with_name("server.py"), os.environ["TEST_WARM_OWNER"]]
    with socket.create_server(address, family=socket.AF_UNIX) as listener:
        quiet = {"stdout": subprocess.DEVNULL, "start_new_session": True}
        _servers.append(subprocess.Popen(command, stdin=listener, env=env, **quiet))


def run(command, folder, env, timeout):
    """Like `subprocess.run` with no input and captured text, or None if the command has to start cold."""
    (out, out_end), (err, err_end) = os.pipe(), os.pipe()
    with open(out) as stdout, open(err) as stderr, open(os.devnull) as nothing, ThreadPoolExecutor(2) as readers:
        try:
            process = start(command, folder, env, nothing.fileno(), out_end, err_end)
        finally:
            os.close(out_end)
            os.close(err_end)
        if process is None:
            return None
        reading = [readers.submit(stream.read) for stream in (stdout, stderr)]
        try:
            return subprocess.CompletedProcess(command, process.wait(timeout), *(r.result(timeout) for r in reading))
        except BaseException:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            raise


class Process:
    """The part of `subprocess.Popen` that tests use. The server sends the pid, and later the exit code."""

    stdin = returncode = None

    def __init__(self, args, connection):
        self.args, self._connection = args, connection
        self.pid = self._receive()

    def _receive(self):
        number = self._connection.recv(4, socket.MSG_WAITALL)
        assert number, f"the warm server ended while running {self.args}"
        return int.from_bytes(number, sys.byteorder, signed=True)

    def wait(self, timeout=None):
        if self.returncode is None:
            if not select.select([self._connection], [], [], timeout)[0]:
                raise subprocess.TimeoutExpired(self.args, timeout)
            self.returncode = self._receive()
            self._connection.close()
        return self.returncode

    def poll(self):
        with contextlib.suppress(subprocess.TimeoutExpired):
            return self.wait(0)

    def send_signal(self, number):
        if self.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)
