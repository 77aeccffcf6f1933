import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
FRAMEWORKS = {"langgraph", "langchain", "langchain_core", "pydantic_ai", "agents", "openai", "anthropic"}
IO = {"os", "io", "socket", "pathlib", "threading", "asyncio", "anyio", "websockets", "time", "sys"}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module.partition(".")[0]


@pytest.mark.parametrize(
    ("pattern", "forbidden"),
    [
        ("agent_hook/**/*.py", {"textual", "rich", "click", "agdbg"}),
        ("agent_hook/*.py", FRAMEWORKS),
        ("agent_hook/protocol/*.py", IO),
        *((f"tui/agdbg/xstate/{name}.py", IO) for name in ("messages", "definition", "machine")),
        ("tui/agdbg/xstate/*.py", {"textual"}),
        *(
            (f"agent_hook/control/{name}.py", IO)
            for name in ("machine", "stepping", "breakpoints", "expressions", "stops")
        ),
        *(
            (f"tui/agdbg/{name}/*.py", {"textual"})
            for name in ("model", "diagram", "sources", "console", "text", "launch")
        ),
    ],
)
def test_a_layer_does_not_import_what_is_above_it(pattern, forbidden):
    paths = list(ROOT.glob(pattern))
    assert paths
    assert [(path.name, name) for path in paths for name in imports(path) if name in forbidden] == []


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import agent_hook; agent_hook.listen()", {"textual", "rich", "click", "agdbg", "pydantic", *FRAMEWORKS}),
        (
            "import agent_hook; agent_hook.listen(); agent_hook.tool(len)([])",
            {f"agent_hook.{name}" for name in ("replay", "control.expressions", "findings.fold", "codec.reviving")},
        ),
        (
            "import agent_hook; agent_hook.listen(); agent_hook.tool(len)([])",
            {f"agent_hook.{name}" for name in ("process.dispatch", "engine.interventions", "control.estimates")},
        ),
        (
            "import agent_hook, logging; agent_hook.listen(); logging.warning('before any call')",
            {"agent_hook.engine.recording", "agent_hook.engine.specs", "importlib.metadata", "websockets"},
        ),
        ("import agent_hook; agent_hook.listen()", {"shutil", "pickle"}),
        ("import agdbg.cli.run", {"agent_hook.control.breakpoints", "msgspec", "shutil", "subprocess", "tempfile"}),
        ("import agdbg.cli.main", {"agdbg.xstate", "textual"}),
    ],
)
def test_what_is_really_loaded(code, absent):
    loaded = subprocess.check_output(
        [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"], text=True
    ).split()
    assert absent.isdisjoint(loaded)


def test_the_support_demo_uses_only_the_public_api():
    import agent_hook

    tree = ast.parse((ROOT / "tui/agdbg/demo/support_agent.py").read_text())
    used = {
        node.attr
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "agent_hook"
    }
    assert used and used <= set(agent_hook.__all__)
