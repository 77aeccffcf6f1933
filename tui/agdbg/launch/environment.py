"""The command and the environment that start a program with the hook on."""

import contextlib
import json
import os
import re
import sys
import urllib.parse
from pathlib import Path

from agdbg.errors import BadInput
from agdbg.launch.system import system
from agent_hook.process.adapter_loading import adapters
from agent_hook.protocol.python_flags import is_python, isolating_flag
from agent_hook.protocol.starting import STARTER
from agent_hook.storage.installed import metadata_files
from agent_hook.storage.system import system as files

_BOOTSTRAP = Path(__file__).parent / "bootstrap"
_OBJECT = re.compile(r"((?P<file>.+\.py)|\w+(\.\w+)*):\w+(\.\w+)*(\(\))?")
JAVASCRIPT_SUFFIXES = (".js", ".mjs", ".cjs", ".ts", ".mts", ".cts")
_JAVASCRIPT_COMMANDS = ("node", "nodejs", "npm", "npx", "pnpm", "pnpx", "yarn", "tsx", "ts-node", "bun", "bunx", "deno")


def python_for(script: Path | None) -> str:
    """The active virtual environment's Python, else the project's, else the one that runs agdbg."""
    active = [Path(os.environ["VIRTUAL_ENV"])] if os.environ.get("VIRTUAL_ENV") else []
    if os.environ.get("CONDA_PREFIX") and os.environ.get("CONDA_DEFAULT_ENV") != "base":
        active.append(Path(os.environ["CONDA_PREFIX"]))
    starts = [*([script.absolute().parent] if script else []), Path.cwd()]
    projects = [folder / name for start in starts for folder in (start, *start.parents) for name in (".venv", "venv")]
    # Like git, trust only what this user or root owns: anyone can put a `.venv` in a shared parent such as /tmp.
    projects = [each for each in projects if (each / "pyvenv.cfg").exists() and files.is_owned_by_user_or_system(each)]
    pythons = (folder / python for folder in [*active, *projects] for python in system.PYTHONS)
    return next((str(python) for python in pythons if python.exists()), sys.executable)


def command_for(form: str, words: list[str]) -> list[str]:
    """`form` is `script`, `module` or `command`."""
    if form == "module":
        return [python_for(None), "-m", *words]
    if form == "script":
        if named := _OBJECT.fullmatch(words[0]) if not os.path.exists(words[0]) else None:
            if named["file"] and not os.path.isfile(named["file"]):
                raise BadInput(f"there is no file {named['file']}")
            return [python_for(Path(named["file"]) if named["file"] else None), "-m", STARTER, *words]
        if not os.path.exists(words[0]):
            hint = f"; to run a command: agdbg run -- {system.command_line(words)}" if _which(words[0]) else ""
            raise BadInput(f"there is no script {words[0]}{hint}")
        if words[0].endswith(JAVASCRIPT_SUFFIXES):
            return command_for("command", ["node", *words])
        return [python_for(Path(words[0])), *words]
    if _which(words[0]) is None:
        raise BadInput(f"there is no command {words[0]}")
    if is_python(words[0]) and (flag := isolating_flag(words[1:])):
        raise BadInput(f"python {flag} keeps the hook from loading; leave that flag out")
    if sys.platform == "win32" and runs_javascript(words):
        raise BadInput("on Windows, `agdbg run` starts no JavaScript program; record it with `agdbg listen`")
    return system.runnable(words)


def _which(name: str) -> str | None:
    import shutil  # It loads three compressors, and the Python for a script is known without it.

    return shutil.which(name)


def _interpreters(command: list[str]) -> list[str]:
    """The name of the command, and those in its `#!` line."""
    first_line, path = b"", None if os.path.isabs(command[0]) else _which(command[0])
    with contextlib.suppress(OSError), open(path or command[0], "rb") as file:
        first_line = file.readline(512) if file.read(2) == b"#!" else b""
    names = map(os.path.basename, (command[0], *first_line.decode(errors="replace").split()))
    return [re.sub(r"\.(exe|cmd)$", "", os.path.normcase(name)) for name in names]


def runs_python(command: list[str]) -> bool:
    """Any other command, such as `make` or a shell script, may turn out to start a JavaScript program."""
    return any(name.startswith(("python", "pypy")) or name in ("uv", "uvx") for name in _interpreters(command))


def runs_javascript(command: list[str]) -> bool:
    return any(name in _JAVASCRIPT_COMMANDS for name in _interpreters(command))


def environment_for(launch: Path, *, must_listen: bool) -> dict[str, str]:
    python_path = os.pathsep.join(filter(None, [str(_BOOTSTRAP), os.environ.get("PYTHONPATH")]))
    return os.environ | {
        "AGDBG": "1",
        "AGDBG_HOME": str(launch.parent.parent),
        "AGDBG_LAUNCH": str(launch),
        "AGDBG_FIRST": "1",
        "AGDBG_SOURCE": _installed_from(),
        # An HTTP client is no sign of an agent: pip imports one.
        "AGDBG_FRAMEWORKS": ",".join(name for name, module in adapters().items() if ".transports." not in module),
        "PYTHONPATH": python_path,
        **({"AGDBG_ARMED": "1"} if must_listen else {}),
    }


def _installed_from() -> str:
    """What to give pip to get this same agdbg into another environment."""
    origin = json.loads(metadata_files("direct_url.json", only="agdbg").get("agdbg") or "{}")
    url = origin.get("url", "agdbg")
    if url.startswith("file://"):
        return urllib.parse.unquote(re.sub(r"^file://(/(?=[A-Za-z]:))?", "", url))
    return f"git+{url}" if "vcs_info" in origin else str(url)
