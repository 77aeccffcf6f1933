"""The engine in this process, with no socket and no thread: verdicts come from a list."""

import json
import time
from pathlib import Path

import pytest

from agent_hook.control.gate import Gate
from agent_hook.control.waiting import Verdict
from agent_hook.engine import placing
from agent_hook.engine.calls import Host
from agent_hook.protocol.events import FORMAT_VERSION, Header
from agent_hook.storage.journal import Journal


class Bench(Host):
    def __init__(self):
        header = Header(format="agdbg", version=FORMAT_VERSION, pid=1, name="bench", time=time.time())
        journal = Journal(header)
        super().__init__("bench", journal, Gate(journal, None))
        self.answers = self
        self.phases, self.verdicts = [], []

    def obey(self, *verdicts):
        """One for each stop point in turn: None to pass, or the arguments of a `Verdict`."""
        self.verdicts = [each and Verdict(*each) for each in verdicts]

    def call(self, spec):
        return placing.new_call(spec, placing.enclosing_call(self))

    def events(self, kind):
        lines = Path(self.journal.path).read_text().splitlines()
        return [each for each in map(json.loads, lines) if each["type"] == kind]

    def at(self, call, phase, mode):
        self.phases.append(phase)
        yield from ()
        return self.verdicts.pop(0) if self.verdicts else None

    def lacks(self, call, problem, mode):
        return self.at(call, "lack", mode)

    def ended(self, call):
        pass


@pytest.fixture
def bench():
    bench = Bench()
    yield bench
    bench.journal.discard()
