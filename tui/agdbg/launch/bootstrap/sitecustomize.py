"""Turns the hook on in every Python that `agdbg run` starts, directly or not.

It is found through PYTHONPATH by any interpreter, so it keeps to old syntax and the standard library.
"""

import gc
import os
import sys

# These are Python programs that only start the real one, from an environment of their own.
_RUNNERS = ("conda", "hatch", "nox", "pdm", "pip", "pipenv", "pipx", "poe", "poetry", "tox", "uv", "uvx")


def _run_the_shadowed_sitecustomize() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != here]
    this = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", this)


def _explain_missing(error: Exception) -> str:
    import shlex
    import subprocess

    quote = (lambda word: subprocess.list2cmdline([word])) if os.name == "nt" else shlex.quote
    python, source = quote(sys.executable), quote(os.environ.get("AGDBG_SOURCE", "agdbg"))
    if sys.version_info < (3, 11):  # noqa: UP036
        return "agdbg: " + python + " is Python " + sys.version.split()[0] + ", and agdbg needs 3.11 or later.\n"
    lines = [
        "agdbg: " + python + " cannot load the hook (" + str(error) + "). Install agdbg there:",
        "    " + python + " -m pip install " + source,
        "or: uv pip install --python " + python + " " + source,
    ]
    return "\n".join(lines) + "\n"


def _stop(why: str) -> None:
    try:
        # With `os.write`, a console of Windows would garble a path.
        with open(2, "wb", buffering=0, closefd=False) as stream:
            stream.write(why.encode(errors="replace"))
    finally:
        os._exit(2)


def _is_armed(launch: str) -> bool:
    import json

    try:
        with open(os.path.join(launch, "plan.json"), "rb") as plan:
            return bool(json.load(plan).get("is_armed")) or os.path.exists(os.path.join(launch, "replay.json"))
    except (OSError, ValueError):
        return "AGDBG_ARMED" in os.environ


class _AgentStopper:
    """In a Python without the hook: a helper script may run, but an agent's calls would pass every breakpoint."""

    def __init__(self, launch: str, explanation: str) -> None:
        self.launch, self.explanation = launch, explanation

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        agents = ["agent_hook", *os.environ.get("AGDBG_FRAMEWORKS", "").split(",")]
        if name in agents and _is_armed(self.launch):
            stopped = (
                "agdbg: breakpoints and replays cannot be honoured in " + name + ", so this process was stopped.\n"
            )
            _stop(self.explanation + stopped)


def _hook() -> None:
    launch = os.environ.get("AGDBG_LAUNCH", "")
    argv = getattr(sys, "orig_argv", sys.argv)
    program = argv[2] if argv[1:2] == ["-m"] and len(argv) > 2 else sys.argv[0]
    is_runner = os.path.basename(program).replace(".exe", "") in _RUNNERS
    if not (os.path.isdir(launch) or "AGDBG_ARMED" in os.environ) or is_runner:
        return
    # Only the first Python listens from its start. Its children appear once they run an agent.
    environment = dict(os.environ)
    first = os.environ.pop("AGDBG_FIRST", None)
    try:
        from agent_hook.engine import hosting
        from agent_hook.process import switch

        if first:
            __import__("agent_hook.process.session")
    except (ImportError, SyntaxError) as error:
        if first:
            _stop(_explain_missing(error))
        sys.meta_path.insert(0, _AgentStopper(launch, _explain_missing(error)))
        if os.path.isdir(launch):  # A child's stderr may be a tool's result, which the hook must not change.
            with open(os.path.join(launch, "output.log"), "ab") as output:
                output.write(_explain_missing(error).encode(errors="replace"))
        return
    if first:
        hosting.first_start = environment, os.getcwd()
        switch.session()


try:
    _run_the_shadowed_sitecustomize()
finally:
    _collects = gc.isenabled()
    gc.disable()  # Importing makes many objects and no garbage.
    try:
        _hook()
    finally:
        if _collects:
            gc.enable()
