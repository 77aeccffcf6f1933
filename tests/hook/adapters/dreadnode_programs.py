"""Unmodified dreadnode programs, and a lab that runs them in dreadnode's own environment."""

import os

from tests.environments import ENVS, needs
from tests.harness import Lab
from tests.hook.adapters.program_pieces import pieces_in

BIN = ENVS / "dreadnode" / "bin"
needs_dreadnode = needs("dreadnode", (BIN / "agdbg").exists())

agent_source = pieces_in("dreadnode_agents")
PRELUDE = agent_source("fakes")

PROVIDER = agent_source("http_provider")


class DreadnodeLab(Lab):
    """Its `agdbg` is the one installed beside dreadnode."""

    def __init__(self, folder, monkeypatch):
        super().__init__(folder)
        for name in [name for name in os.environ if name.startswith(("DREADNODE", "OTEL")) or name.endswith("_KEY")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("HOME", str(folder))
        monkeypatch.setattr("tests.harness.AGDBG", [str(BIN / "agdbg")])

    def start(self, source, *args, env=None, name="agent.py"):
        return self.spawn([BIN / "python", self.write(source, name), *args], env)

    def done(self):
        """What models and tools really did since this was last asked."""
        log = self.folder / "did.txt"
        lines = log.read_text().splitlines() if log.exists() else []
        log.unlink(missing_ok=True)
        return lines
