import compileall
import os
import re

import pytest
from hypothesis import settings

from tests.harness import Lab
from tests.warm import client as warm

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("seeded")

TELEMETRY_OFF = {
    "LANGSMITH_TRACING": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
    "PYDANTIC_AI_NO_BANNER": "1",
}

# Programs are forked from a warm process (see `tests/warm`), except in tests that are marked `cold` or whose id
# matches one of these patterns.
COLD = (
    "^tests/debugger/launch/",
    "^tests/safety/",
    "^tests/formats/",  # These start every adapter cold.
    "::.*(import|ctrl_c|exit|signal|sigterm|before_the_hook)",
)


def pytest_configure(config):
    config.addinivalue_line("markers", "cold: start this test's programs in a new interpreter, never as a warm fork")
    config.addinivalue_line("markers", "stacks: needs what a script in .ci/envs installs; see tests/environments.py")
    if config.args_source is config.ArgsSource.TESTPATHS and not config.option.markexpr:
        config.option.markexpr = "not stacks"
    if not hasattr(config, "workerinput"):
        # Where PYTHONDONTWRITEBYTECODE is set, as in many containers, every program would compile the hook again.
        for package in ("agent_hook", "tui/agdbg"):
            compileall.compile_dir(config.rootpath / package, quiet=2)


def pytest_itemcollected(item):
    if item.nodeid.startswith("tests/stacks/"):
        item.add_marker("stacks")
    for mark in list(item.iter_markers("stacks")):
        if mark.kwargs.get("missing"):
            item.add_marker(pytest.mark.skip(mark.kwargs["missing"]))


@pytest.fixture(autouse=True)
def warm_starts(request, monkeypatch):
    is_cold = request.node.get_closest_marker("cold") or any(re.search(each, request.node.nodeid) for each in COLD)
    monkeypatch.setattr(warm, "enabled", not (is_cold or os.environ.get("TEST_COLD")))


@pytest.fixture(autouse=True)
def private_home(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("AGDBG")] + ["VIRTUAL_ENV", "CONDA_PREFIX", "NO_COLOR"]:
        monkeypatch.delenv(name, raising=False)
    for name, value in {"AGDBG_HOME": str(tmp_path / "home"), **TELEMETRY_OFF}.items():
        monkeypatch.setenv(name, value)
    # A pytest that a test starts would spend seconds on importing this plugin, which comes with LangChain.
    monkeypatch.setenv("PYTEST_ADDOPTS", "-p no:langsmith_plugin")
    return tmp_path / "home"


@pytest.fixture
def lab(tmp_path):
    with Lab(tmp_path) as lab:
        yield lab


@pytest.fixture
def anyio_backend():
    return "asyncio"
