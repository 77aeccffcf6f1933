import compileall
import contextlib
import gc
import os
import re

import pytest
from hypothesis import settings

from tests.harness import Lab
from tests.warm import client as warm

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("seeded")

TELEMETRY_OFF = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_TRACKING": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TESTING": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "FASTMCP_CHECK_FOR_UPDATES": "off",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_OFFLINE": "1",
    "LANGCHAIN_TRACING_V2": "false",
    "LANGSMITH_TRACING": "false",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "NO_GCE_CHECK": "true",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "PYDANTIC_AI_NO_BANNER": "1",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
}

# Programs and `agdbg` commands are forked from a warm process (see `tests/warm`). In a test that is marked `cold`,
# neither is. In one whose id matches one of these patterns, only the commands are.
COLD_PROGRAMS = (
    "^tests/safety/",
    "^tests/formats/",  # These start every adapter cold.
    "::.*(import|ctrl_c|exit|signal|sigterm|before_the_hook)",
)


def pytest_configure(config):
    gc.set_threshold(50_000, 10, 100)  # As in `agdbg` itself. The default costs a screen's test a fifth of its time.
    config.addinivalue_line("markers", "cold: start this test's programs in a new interpreter, never as a warm fork")
    config.addinivalue_line("markers", "stacks: needs what a script in .ci/envs installs; see tests/environments.py")
    if config.args_source is config.ArgsSource.TESTPATHS and not config.option.markexpr:
        config.option.markexpr = "not stacks"
    if not hasattr(config, "workerinput"):
        # Where PYTHONDONTWRITEBYTECODE is set, as in many containers, every program would compile the hook again.
        for package in ("agent_hook", "tui/agdbg"):
            compileall.compile_dir(config.rootpath / package, quiet=2)
        servers = contextlib.ExitStack()
        servers.enter_context(warm.shared_servers())
        config.add_cleanup(servers.close)


def pytest_xdist_auto_num_workers():
    """A test spends about half of its time waiting for its programs and their sockets."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(2 * cores, 16)


def pytest_itemcollected(item):
    if item.nodeid.startswith("tests/stacks/"):
        item.add_marker("stacks")
    if item.nodeid.startswith("tests/debugger/launch/"):
        item.add_marker("cold")
    for mark in list(item.iter_markers("stacks")):
        if mark.kwargs.get("missing"):
            item.add_marker(pytest.mark.skip(mark.kwargs["missing"]))


@pytest.fixture(autouse=True)
def warm_starts(request, monkeypatch):
    is_cold = request.node.get_closest_marker("cold") or os.environ.get("TEST_COLD")
    monkeypatch.setattr(warm, "enabled", not is_cold)
    monkeypatch.setattr(warm, "forks_programs", not any(re.search(each, request.node.nodeid) for each in COLD_PROGRAMS))


@pytest.fixture(autouse=True)
def private_home(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("AGDBG")] + ["VIRTUAL_ENV", "CONDA_PREFIX", "NO_COLOR"]:
        monkeypatch.delenv(name, raising=False)
    for name, value in {"AGDBG_HOME": str(tmp_path / "home"), **TELEMETRY_OFF}.items():
        monkeypatch.setenv(name, value)
    # Some frameworks leave temporary files behind, as does any program that a test kills.
    monkeypatch.setenv("TMPDIR", os.environ["TEST_WARM_FOLDER"])
    # A pytest that a test starts would spend seconds on importing this plugin, which comes with LangChain.
    monkeypatch.setenv("PYTEST_ADDOPTS", "-p no:langsmith_plugin")
    return tmp_path / "home"


@pytest.fixture(autouse=True)
def compiled_once(request, monkeypatch):
    """The environments in `.envs` are installed without bytecode, as their tests import only a small part of them."""
    if request.node.get_closest_marker("stacks"):
        monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)


@pytest.fixture(autouse=True)
def few_certificates(request, monkeypatch):
    """Each HTTP client would read all of the system's certificates, though the tests use none."""
    if request.node.nodeid.startswith("tests/"):  # Those in `.ci/` do install packages.
        monkeypatch.setenv("SSL_CERT_FILE", str(request.config.rootpath / "tests" / "unused_certificate.pem"))


@pytest.fixture
def lab(tmp_path):
    with Lab(tmp_path) as lab:
        yield lab


@pytest.fixture
def anyio_backend():
    return "asyncio"
