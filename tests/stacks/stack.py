"""One of the agents in `programs/`, in the environment that has its packages, with a scripted model."""

import json
import shutil
from pathlib import Path

from agdbg.sources.recording import recordings
from tests.provider import Provider, calls, says

PROGRAMS = Path(__file__).with_name("programs")
ENVS = Path(__file__).parents[2] / ".envs"
LOOK_UP, REFUND = calls(("find_order", {"order": "A7"})), calls(("refund", {"order": "A7", "amount": 900.0}))
DONE = says("All done.")


class Stack:
    def __init__(self, lab, name, *arguments, script=(LOOK_UP, REFUND, DONE), env=None):
        self.lab = lab
        self.provider = lab.enter_context(Provider(list(script)))
        self._python = (
            ENVS / ("stacks-crews" if name in ("crewai", "strands", "grpc") else "stacks-general") / "bin" / "python"
        )
        assert self._python.exists(), "run .ci/envs/stacks.sh first"
        shutil.copy(PROGRAMS / "shop.py", lab.folder)
        self._program = [shutil.copy(PROGRAMS / f"{name}_agent.py", lab.folder), *arguments]
        self._env = self.provider.env | {"MODEL_URL": self.provider.url} | (env or {})

    def start(self, *options):
        self.program = self.lab.spawn(
            [self._python, "-m", "agdbg", "run", "--no-ui", *options, *self._program], self._env
        )
        return self.program

    def debug(self, *breaks, options=()):
        """A client, once the program holds."""
        self.start(*options, *(word for spec in breaks for word in ("--break", spec)))
        client = self.lab.attach(self.program)
        assert client.at() != "the end", self.program.stderr
        return client

    def finish(self):
        """What the program printed, and a client on its recording."""
        printed = self.program.finish()
        assert "The program goes on" not in self.program.stderr, self.program.stderr
        [self.recording] = recordings()
        return printed, self.lab.open(self.recording)

    def replay(self, *options):
        """What a verified replay prints. It must send no request and run no tool."""
        requests, ran = len(self.provider.requests), self.ran
        printed = self.start("--replay", self.recording, "--verify", *options).finish()
        assert "verified" in self.program.stderr + printed
        assert (len(self.provider.requests), self.ran) == (requests, ran)
        return printed

    @property
    def ran(self):
        """The tools that have really run."""
        log = self.lab.folder / "ran.txt"
        return log.read_text().splitlines() if log.exists() else []

    @property
    def last_request(self):
        return json.dumps(self.provider.requests[-1])
