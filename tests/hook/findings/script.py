"""Events for a fold, written as the calls that would cause them."""

import contextlib
import itertools

from agent_hook.findings.fold import Fold
from agent_hook.protocol import events
from agent_hook.protocol.events import Failure

SCHEMA = {"type": "object", "properties": {"amount": {"type": "number", "maximum": 500}}, "required": ["amount"]}
TOOLS = [{"type": "function", "function": {"name": "refund", "parameters": SCHEMA}}]


class Script:
    def __init__(self):
        self.findings, self.time, self._seqs = [], 1000.0, itertools.count(1)
        self.fold = Fold(lambda value: value, lambda finding, is_new: is_new and self.findings.append(finding))
        self.run = self.add(events.Start(kind="run", name="r"))

    def add(self, event):
        event.seq, event.time = next(self._seqs), self.time
        self.fold.feed(event)
        return event.seq

    def call(self, kind, name, args, result=None, error=None, seconds=0, usage=None):
        seq = self.add(events.Start(call=self.run, kind=kind, name=name, args=args))
        self.time += seconds
        failure = error and Failure(type=error[0], message=error[1], traceback="".join(error[2:]))
        self.add(events.End(call=seq, status="error" if error else "ok", result=result, error=failure, usage=usage))
        return seq

    def tool(self, name, result="a result worth reading", **args):
        return self.call("tool", name, args, result)

    def model(self, reply="fine", messages=None, error=None, **args):
        prompt = [user(f"question {next(self._seqs)}")] if messages is None else list(messages)
        return self.call("model", "m", {"messages": prompt, **args}, reply, error)

    @contextlib.contextmanager
    def inside(self, name, kind="step"):
        outer, self.run = self.run, self.add(events.Start(call=self.run, kind=kind, name=name, args={}))
        yield self.run
        self.add(events.End(call=self.run))
        self.run = outer

    def fail(self, seq, type, message):
        self.add(events.End(call=seq, status="error", error=Failure(type=type, message=message)))

    def state(self, state):
        self.add(events.Snapshot(call=self.run, state=state))

    @property
    def codes(self):
        return [finding.code for finding in self.findings]

    def only(self, code):
        assert self.codes == [code]
        return self.findings[0]


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


def asks_for(name, arguments):
    return {
        "role": "assistant",
        "content": None,
        "tool_calls": [{"id": "1", "function": {"name": name, "arguments": arguments}}],
    }
