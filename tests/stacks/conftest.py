import pytest

from tests.stacks.stack import Stack
from tests.warm import client as warm

OFFLINE = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_TRACKING": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TESTING": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "FASTMCP_CHECK_FOR_UPDATES": "off",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_OFFLINE": "1",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "NO_GCE_CHECK": "true",
}
SLOW_TO_IMPORT = {"crewai", "fastmcp", "google", "mcp", "smolagents", "strands"}


@pytest.fixture
def stack(lab, monkeypatch, tmp_path_factory):
    """Makes a `Stack`, whose framework sends no telemetry and writes nothing in the user's home."""
    home = tmp_path_factory.getbasetemp() / "user"
    home.mkdir(exist_ok=True)
    for name, value in (OFFLINE | {"HOME": str(home)}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(warm, "FRAMEWORKS", warm.FRAMEWORKS | SLOW_TO_IMPORT)
    return lambda *args, **options: Stack(lab, *args, **options)
