import os

import pytest
from hypothesis import settings

from tests.harness import Lab

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("seeded")

TELEMETRY_OFF = {
    "LANGSMITH_TRACING": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
    "PYDANTIC_AI_NO_BANNER": "1",
}


@pytest.fixture(autouse=True)
def private_home(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("AGDBG")] + ["VIRTUAL_ENV", "CONDA_PREFIX", "NO_COLOR"]:
        monkeypatch.delenv(name, raising=False)
    for name, value in {"AGDBG_HOME": str(tmp_path / "home"), **TELEMETRY_OFF}.items():
        monkeypatch.setenv(name, value)
    return tmp_path / "home"


@pytest.fixture
def lab(tmp_path):
    with Lab(tmp_path) as lab:
        yield lab


@pytest.fixture
def anyio_backend():
    return "asyncio"
