"""A framework whose adapter cannot serve it is left to the wire and the tool layers."""

import pytest

from tests.provider import Provider, calls

FRAMEWORK = """
import json, os, urllib.request

def run(tool):
    fields = {"type": "object", "properties": {"amount": {"type": "number"}}, "required": ["amount"]}
    body = {"model": "m", "messages": [{"role": "user", "content": "Go."}]}
    body["tools"] = [{"type": "function", "function": {"name": tool.__name__, "parameters": fields}}]
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    request = urllib.request.Request(url, json.dumps(body).encode(), {"content-type": "application/json"})
    [call] = json.load(urllib.request.urlopen(request))["choices"][0]["message"]["tool_calls"]
    return tool(**json.loads(call["function"]["arguments"]))

class Tool:
    def __init__(self, name, function):
        self.name, self.function = name, function

    def use(self):
        self.function(900)
"""
ADAPTER = """
from agent_hook import kit

adapter = kit.Adapter("Loom", distribution="loom", tested=">=2.9,<3", falls_back=True)
adapter.wrap("loom", "run")(lambda tool: kit.Run("woven"))
"""
TOOL = """
import agent_hook, loom

def refund(amount: float):
    print("REFUNDED", amount)
"""
PROGRAM = [TOOL, "loom.run(refund)"]
CAUSES = {
    "too new": ("3.0.0rc1", ""),
    "too old": ("2.8", ""),
    "cannot load": ("2.10", "from loom import gone"),
    "lacks a seam": ("2.10", "adapter.wrap('loom', 'gone')(print)"),
}


@pytest.fixture
def install(lab):
    """Installs a version of a made-up framework, with an adapter that ends in these lines. Returns the environment."""
    provider = lab.enter_context(Provider([calls(("refund", {"amount": 900}))]))

    def install(version="3.0", ending=""):
        lab.write(FRAMEWORK, "site-packages/loom.py")
        lab.write([ADAPTER, ending], "site-packages/loom_adapter.py")
        lab.write(f"Name: loom\nVersion: {version}\n", "site-packages/loom-0.dist-info/METADATA")
        lab.write("[agent_hook.adapters]\nloom = loom_adapter\n", "site-packages/loom-0.dist-info/entry_points.txt")
        return provider.env | {"PYTHONPATH": lab.folder / "site-packages"}

    return install


@pytest.mark.parametrize("cause", CAUSES)
def test_a_tool_is_still_held_and_the_user_is_told_what_is_lost(lab, install, cause):
    program, client = lab.debug(PROGRAM, "tool refund", env=install(*CAUSES[cause]))
    assert "woven" not in str(client.outline())
    assert "agdbg supports loom>=2.9,<3" in client.refusal("break state plan")
    client.do("set args.amount 90", "continue")
    assert program.finish().startswith("REFUNDED 90")
    assert "without the adapter for loom" in program.stderr and "state, interrupts" in program.stderr


@pytest.mark.parametrize("spec", ["state plan", "interrupt", "tool refund if state.amount > 5"])
def test_a_breakpoint_that_needs_the_adapter_stops_the_program(lab, install, spec):
    program = lab.launch(PROGRAM, "--break", spec, env=install())
    assert program.finish(2) == ""
    assert f"`{spec}` cannot work on loom 3.0" in program.stderr


def test_a_model_breakpoint_holds_before_the_framework_can_ask_a_model_in_another_way(lab, install):
    program, client = lab.debug(PROGRAM, "model", env=install())
    assert "on loom 3.0, `break model` holds only" in client.debugger.hold.reason
    assert client.at("continue") == "before model m"
    client.do("continue")
    assert program.finish().startswith("REFUNDED 900")


def test_an_armed_tool_that_no_layer_knows_stops_the_program(lab, install):
    program = lab.launch([TOOL, "refund(900)"], "--break", "tool refund", env=install())
    assert program.finish(2) == ""
    assert "no model was seen to ask for refund" in program.stderr


@pytest.mark.parametrize(("spec", "code"), [("tool", 2), ("tool pay_back", 2), ("tool other*", 0)])
def test_so_does_one_that_has_another_name_than_its_function_or_is_armed_by_a_pattern(lab, install, spec, code):
    program = lab.launch([TOOL, "loom.Tool('pay_back', refund).use()"], "--break", spec, env=install())
    assert program.finish(code) == ("" if code else "REFUNDED 900\n")
    assert ("no model was seen to ask for pay_back" in program.stderr) == bool(code)


def test_a_breakpoint_says_what_it_can_miss_however_it_is_set(lab, install):
    source = [TOOL, "input('ready')", "refund(900)"]
    program = lab.launch(source, "--break", "tool ref*", "--break", "tool other", env=install())
    program.printed("ready")
    assert "`tool ref*` holds only at model calls over HTTP" in program.stderr
    assert "Any other call of loom 3.0 runs unheld" in lab.attach(program).do("break tool *und")
    program.type()
    program.finish()
    assert "Traceback" not in program.stderr


def test_only_what_was_recorded_without_the_adapter_replays_without_it(lab, install):
    _, with_adapter = lab.record(PROGRAM, env=install("2.10"))
    assert "run woven ok" in with_adapter.outline()
    env = install()
    refused = lab.verify(PROGRAM, with_adapter, code=2, env=env)
    [reason] = refused.stderr.splitlines()
    assert "cannot work on loom 3.0" in reason and "REFUNDED" not in refused.stdout
    _, without = lab.record(PROGRAM, env=env)
    assert "REFUNDED" not in lab.verify(PROGRAM, without, env=env).stdout


@pytest.mark.parametrize("is_in_a_child", [False, True])
def test_a_replay_stops_if_the_guard_of_a_fallback_cannot_be_set(lab, install, is_in_a_child):
    env = install()
    _, client = lab.record(PROGRAM, env=env)
    lab.write(ADAPTER.replace("True", "True, on_fall_back=lambda: 1 / 0"), "site-packages/loom_adapter.py")
    agent = lab.write([TOOL, "print('UNGUARDED')", "loom.run(refund)"], "child.py")
    parent = f"import subprocess, sys; sys.exit(subprocess.call([sys.executable, {str(agent)!r}]))"
    stopped = lab.verify(parent if is_in_a_child else agent.read_text(), client, code=1, env=env)
    assert "ZeroDivisionError" in stopped.stderr and "UNGUARDED" not in stopped.stdout
