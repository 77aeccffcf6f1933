"""What `reload` changes and what it leaves out, on real modules in this process."""

import asyncio
import gc
import importlib
import inspect
import os
import sys
import textwrap
import time
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest

from agent_hook.api import stand_ins
from agent_hook.control import loaded_sources
from agent_hook.control.line_places import LinePlace
from agent_hook.control.machine import Control
from agent_hook.errors import Refused
from agent_hook.process.reloading import functions
from agent_hook.process.reloading.command import reload
from agent_hook.protocol.commands import Imported


class Project:
    def __init__(self, folder):
        self.folder = folder

    def path(self, name):
        return self.folder / f"{name}.py"

    def write(self, name, source):
        self.path(name).write_text(textwrap.dedent(source))
        os.utime(self.path(name), (1, 1))

    def load(self, source, name="shop"):
        self.write(name, source)
        importlib.invalidate_caches()
        module = importlib.import_module(name)
        loaded_sources.note_new_files()
        return module

    def change(self, old, new, name="shop"):
        text = self.path(name).read_text()
        assert old in text
        stamp = self.path(name).stat().st_mtime + 1
        self.path(name).write_text(text.replace(old, new))
        os.utime(self.path(name), (stamp, stamp))
        return self

    def reload(self, *breakpoints, target=None):
        session, control = MagicMock(), Control()
        session.gate.imported = Imported(name=target) if target else None
        session.gate.changing().__enter__.return_value = control
        for spec in breakpoints:
            control.add_breakpoint(spec)
        outcome = SimpleNamespace(**reload(session).data)
        assert loaded_sources.changed() == []
        return outcome


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(loaded_sources, "files", {})
    monkeypatch.setattr(loaded_sources, "_modules_seen", None)
    monkeypatch.setattr(loaded_sources, "is_program_file", lambda path: path.startswith(str(tmp_path)))
    # What the test runner has made so far stays out of the search, which is then quick.
    gc.freeze()
    monkeypatch.setattr(functions, "gc", SimpleNamespace(**vars(gc) | {"get_freeze_count": int, "unfreeze": int}))
    yield Project(tmp_path)
    gc.unfreeze()
    for _, module in loaded_sources.program_modules():
        del sys.modules[module.__name__]


def test_every_kind_of_function_gets_its_code_and_the_top_level_does_not_run_again(project, capsys):
    shop = project.load("""
        import functools
        print("loading")
        def plain(): return "old"
        async def waits(): return "old"
        def yields(): yield "old"
        def logged(function):
            return functools.wraps(function)(lambda: function())
        @logged
        def wrapped(): return "old"
        def make(prefix):
            def inner(): return prefix + "old"
            return inner
        routes = {"next": lambda: "old"}
        class Base:
            def method(self): return ""
        class Agent(Base):
            def method(self): return super().method() + "old"
            @staticmethod
            def static(): return "old"
            @property
            def mood(self): return "old"
            @mood.setter
            def mood(self, value): self.kept = "old"
    """)
    agent = shop.Agent()
    held = [shop.plain, shop.wrapped, shop.make(""), shop.routes["next"], agent.method, agent.static]
    outcome = project.change('"old"', '"new"').reload()
    agent.mood = 1
    assert {each() for each in held} | {asyncio.run(shop.waits()), *shop.yields(), agent.mood, agent.kept} == {"new"}
    assert "shop.py: reloaded Agent.method" in outcome.changed and "shop.py: reloaded logged" not in outcome.changed
    assert (outcome.left_out, capsys.readouterr().out) == ([], "loading\n")


def test_a_comment_changes_nothing_but_the_line_numbers(project):
    shop = project.load("def refund():\n    return 1\n")
    outcome = project.change("def refund", "# Why.\n\ndef refund").reload()
    assert (outcome.changed, outcome.left_out, inspect.getsourcelines(shop.refund)[1]) == ([], [], 3)


def test_a_syntax_error_in_any_file_changes_nothing(project):
    shop, _ = project.load("def refund(): return 1"), project.load("x = 1\n", "other")
    project.change("1", "2").change("x = 1\n", "x = 1\nif x\n", "other")
    with pytest.raises(Refused, match=r"other\.py:2: .*Nothing was reloaded"):
        project.reload()
    assert shop.refund() == 1 and len(loaded_sources.changed()) == 2


@pytest.mark.parametrize("constant", ['"old"', 'dedent("  old ").strip()', '"o" "l" + "d"'])
def test_a_prompt_gets_its_value_wherever_it_was_imported_and_can_go_back(project, constant):
    shop = project.load(f"from textwrap import dedent\nPROMPT = {constant}\nclass Agent:\n    LIMIT = 3\n")
    project.load("from shop import *", "middle")
    app = project.load("from middle import PROMPT as SYSTEM\nPROMPT = 'old'\ndef ask(): return SYSTEM", "app")
    outcome = project.change(constant, '"new"').change("3", "-4").reload()
    assert (app.ask(), app.PROMPT, shop.Agent.LIMIT) == ("new", "old", -4)
    assert (outcome.changed, outcome.left_out) == (["shop.py: set PROMPT", "shop.py: set Agent.LIMIT"], [])
    project.change('"new"', constant).reload()
    assert app.ask() == "old"


@pytest.mark.parametrize(
    ("source", "old", "new", "said"),
    [
        ("P = 'a'\nagent = dict(prompt=P)", "'a'", "'b'", ":2: `agent = dict(prompt=P)` has used the old P"),
        ("P = 'a'\ndef ask(prompt=P): ...", "'a'", "'b'", ":2: ask has used the old P"),
        ("P = 'a'\nglobals()['P'] = 'own'", "'a'", "'b'", "the program's P is not the constant that it was"),
        ("P = 'a'\nP += '!'", "'a'", "'b'", "sets P more than once"),
        ("P = f'{1} a'", " a", " b", ":1: `P = f'{1} b'` runs only when the file is loaded"),
        ("tools = [len]", "len", "len, abs", "runs only when the file is loaded"),
        ("x = 1\nprint(x)\n", "print(x)\n", "", "`print(x)` is gone from the file"),
        ("class A:\n  def f(self): ...\n  x = 1", "def f(self): ...", "", "A.f is gone from the file"),
        ("import dataclasses as d\n@d.dataclass\nclass A:\n  n: int = 1", "= 1", "= 2", "only when its class is made"),
        ("def f(): ...", "def", "async def", "f has become or stopped being async"),
        ("import functools\n@functools.cache\ndef f(a): ...", "(a)", "(a, b)", "f has other parameters"),
        ("import functools\ndef f(): ...", "def", "@functools.cache\ndef", "f has a decorator"),
        ("def f():\n  'Old.'\ntools = [f]", "Old", "New", "`tools = [f]` has read the old signature or docstring of f"),
        ("same = lambda f: f\n@same\ndef f():\n  'Old.'", "Old", "New", ":2: the decorator has read the old"),
        ("def build(): return 1\ngraph = build()", "1", "2", ":2: `graph = build()` has used the old build"),
        ("P = 'a'\ndef build(): return [P]\ngraph = build()", "'a'", "'b'", ":3: `graph = build()` has used the old P"),
        ("def p(): return 1\nclass A:\n  def __init__(s): p()\na = A()", "1", "2", "`a = A()` has used the old p"),
        ("def m(a, b):\n  return lambda: a\nkept = [m(1, 2)]", ": a", ": b", "now uses other variables"),
        ("fs = [lambda: 1]", "lambda: 1", "lambda: 2, lambda: 3", "cannot be told which new function"),
    ],
)  # fmt: skip
def test_what_cannot_be_changed_is_named_each_time_until_it_is_undone(project, source, old, new, said):
    project.load(source)
    project.change(old, new)
    for _ in range(2):
        assert said in "\n".join(project.reload().left_out)
    project.change(project.path("shop").read_text(), source)
    assert project.reload().left_out == []


def test_the_object_that_was_made_for_start_is_named_but_not_for_a_tool_that_it_only_holds(project):
    project.load("P = 'a'\nFEE = 1\ndef tool(): return FEE\ndef make(): return [P, tool, lambda: tool()]")
    outcome = project.change("1", "2").reload(target="shop.py:make()")
    assert (outcome.constants, outcome.left_out) == (["FEE"], [])
    outcome = project.change("'a'", "'b'").reload(target="shop.py:make()")
    assert outcome.left_out == ["shop.py: what `make()` made for `start` has used the old P"]


def test_a_breakpoint_that_an_edit_has_displaced_is_named(project):
    project.load("def refund():\n    a = 1\n    b = 2\n    c = 3\n    return c\n")
    project.change("a = 1", "a = 10").change("    c = 3", "    # Why.\n    c = 3")
    new_line = LinePlace("shop.py", 6)
    assert "only after `reload`" in new_line.check(new_line.loaded_files())
    running_line = LinePlace("shop.py", 4)
    assert running_line.check(running_line.loaded_files()) is None
    assert project.reload(*(f"line shop.py:{line}" for line in (2, 3, 4, 5))).warnings == [
        "breakpoint 3 cannot hold in the new code: shop.py:4 has no code; line 5 has; what it was on is now line 5",
        "breakpoint 4 stays at shop.py:5, which has other code now; what it was on is now line 6",
    ]


def test_a_cache_with_results_of_the_old_code_is_named(project):
    shop = project.load("""
        import functools
        PROMPT = "old"
        def rate(): return 1
        @functools.cache
        def price(): return rate()
        @functools.cache
        def agent(): return [PROMPT]
    """)
    shop.price()
    for old, new, stale in [("1", "2", "price"), ('"old"', '"new"', None), ('"new"', '"newer"', "agent")]:
        said = project.change(old, new).reload().warnings
        assert [each.split()[0] for each in said] == ([stale] if stale else [])
        if stale is None:
            shop.agent()


def test_new_imports_functions_and_methods_are_added_and_can_change_again(project):
    project.load("", "helpers")
    shop = project.load("class Agent(dict):\n    def run(self): return 0\n")
    project.path("helpers").write_text("def double(x, by=2): return x * by")
    project.change("class", "import math\nfrom helpers import double\nFEE = 0.5\nclass")
    project.change(
        "return 0", "return double(self.size())\n    def size(self): return math.ceil(FEE) + super().__len__()"
    )
    assert project.reload().left_out == []
    assert shop.Agent(a=1).run() == 4
    assert project.change("x * by", "x * by * 10", "helpers").reload().changed == ["helpers.py: reloaded double"]
    assert shop.Agent(a=1).run() == 40


def test_a_function_keeps_its_code_while_the_new_one_would_fail(project):
    shop = project.load("def rate(): return 1\ndef total(): return rate()\ndef other(): return 1\n")
    project.change("def rate(): return 1", "import no_such_module\ndef rate(): return no_such_module.RATE")
    outcome = (
        project.change("return rate()", "return rate() + 1").change("other(): return 1", "other(): return 2").reload()
    )
    assert (shop.total(), shop.other()) == (1, 2)
    assert "shop.py:3: total keeps its old code, since it needs rate" in outcome.left_out
    project.write("no_such_module", "RATE = 5")
    importlib.invalidate_caches()
    assert (project.reload().left_out, shop.total()) == ([], 6)


def test_an_unchanged_default_keeps_its_object(project):
    shop = project.load("def note(seen=[], *, by=1):\n    seen.append(by)\n    return seen")
    shop.note()
    project.change("*, by=1", "more=0, *, by=2").reload()
    assert shop.note() == [1, 2]


def test_a_default_alone_can_change_and_go_back(project):
    shop = project.load("def charge(fee=2): return fee")
    for old, new in ["23", "34", "42"]:
        assert project.change(old, new).reload().changed == ["shop.py: reloaded charge"]
        assert shop.charge() == int(new)


def test_lambdas_that_change_places_keep_their_own_code(project):
    shop = project.load("def make():\n    a = lambda: 1\n    b = lambda: 2\n    return a, b")
    one, two = shop.make()
    project.change("a = lambda: 1\n    b = lambda: 2", "b = lambda: 2\n    a = lambda: 1").reload()
    assert (one(), two()) == (1, 2)


def test_a_call_under_way_is_named(project):
    shop = project.load("def steps():\n    yield 1\n    yield 'old'")
    under_way = shop.steps()
    next(under_way)
    assert project.change("old", "new").reload().running == ["steps"]
    assert (next(under_way), list(shop.steps())) == ("old", [1, "new"])


def test_a_bound_tool_has_the_new_code_under_its_stub_and_after_it(project):
    shop = project.load("def refund(amount): return 'old'")
    stand_ins.attach(shop.refund, "key", lambda copy: None, lambda *_: None)
    project.change("old", "new").reload()
    assert shop.refund(1) == "new"
    stand_ins.detach(shop.refund, "key")
    assert shop.refund(1) == "new" and "new" in shop.refund.__code__.co_consts


def test_a_frozen_heap_is_searched_too(project, monkeypatch):
    shop = project.load("def refund(): return 1")
    monkeypatch.setattr(functions, "gc", gc)
    gc.freeze()
    project.change("1", "2").reload()
    assert shop.refund() == 2 and gc.get_freeze_count()


def test_a_file_that_was_saved_before_it_could_be_read_is_not_taken_for_the_running_code(project):
    loaded_sources.note_new_files()
    project.write("shop", "def refund(): return 1")
    shop = importlib.import_module("shop")
    project.path("shop").write_text("def refund(): return 22")
    os.utime(project.path("shop"), (time.time(), time.time()))
    assert len(loaded_sources.changed()) == 1
    assert "refund was saved again before" in project.reload().left_out[0] and shop.refund() == 1


def test_a_credential_in_a_quoted_line_is_redacted(project):
    project.load("client = dict()")
    (said,) = project.change("dict()", "dict(key='sk-proj-abcdefghijklmnopqrstuvwxyz0123456789')").reload().left_out
    assert "client = dict" in said and "abcdef" not in said
