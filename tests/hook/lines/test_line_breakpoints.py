"""A `break line` holds, is refused, or is named at the end."""

import shutil
import sys

import pytest

from agent_hook.control.breakpoints import parse_breakpoint
from agent_hook.control.line_places import LinePlace
from agent_hook.errors import Refused
from agent_hook.storage.discovery import live_processes
from tests.harness import AGDBG, eventually
from tests.hook.lines.places import PROGRAMS, debug_till, go, launch_till, line

SERVE, READ = line("serve", "counter.py"), line("read", "counter.py")


def start_counter(lab):
    program = lab.spawn([sys.executable, shutil.copy(PROGRAMS / "counter.py", lab.folder)])
    program.printed("ready")
    return program, lab.attach(program)


def test_it_reaches_threads_and_frames_that_already_run_and_holds_only_its_own_thread(lab):
    program, client = start_counter(lab)
    client.do(f"break line {SERVE} if locals.job != 'job1'")
    program.type("proper\njob1\njob2\nping")
    assert go(client) == "serve" and client.data("print locals.job") == "job2"
    program.printed("read ping")
    assert "AGDBG_PYTHON" in client.refusal("py 1")

    program.type("job3")
    assert go(client, "raise ValueError") == "serve"  # On 3.11 an exception from a tracer ends it.
    client.do("set locals.served 40", "continue")
    program.printed("served job3 41")
    client.do(f"break line {READ}")
    program.type("more")
    assert go(client) == "read"
    client.do("detach")
    program.type("quit")
    assert "served job2" not in program.finish() and "missed" not in program.stderr


def test_another_tracer_keeps_working(lab):
    program, client = start_counter(lab)
    client.do(f"break line {line('ping', 'counter.py')}")
    program.type("trace\nping")
    if sys.version_info >= (3, 12):
        assert go(client) == "ping"
    else:
        assert client.at() == "before tool ping"
        assert "lines can be missed: __main__ is tracing" in client.debugger.hold.reason
        assert "room for one tracer" in client.refusal("into")
        assert "room for one tracer" in client.refusal(f"break line {SERVE}")
    client.do("continue")
    program.type("quit")
    assert program.finish().endswith("other tracer kept True\n")
    assert ("lines can be missed" in program.stderr.splitlines()[-1]) == (sys.version_info < (3, 12))


@pytest.mark.cold
@pytest.mark.parametrize("way", ["fork", "spawn"])
def test_it_holds_in_a_child_process(lab, way):
    script, spec = shutil.copy(PROGRAMS / "workers.py", lab.folder), f"line {line('square', 'workers.py')}"
    program = lab.spawn([*AGDBG, "run", "--no-ui", "--break", spec, script, way])
    client = lab.attach(eventually(lambda: next((each for each in live_processes() if each.pid != program.pid), None)))
    assert go(client) == "square"
    client.do("set locals.number 5", "continue")
    assert program.finish() == "25\n"


def test_a_child_that_already_runs_is_named_until_it_listens_and_then_holds_at_once(lab):
    spec = f"line {line('square', 'early_worker.py')}"
    program = lab.spawn([*AGDBG, "run", "--no-ui", shutil.copy(PROGRAMS / "early_worker.py", lab.folder)])
    program.printed("ready")
    client = lab.attach(program)
    said = client.do(f"break {spec}")
    client.do(f"break {spec} if locals.number < 0")
    program.type("ping")
    program.printed("pinged")
    [child] = [each for each in live_processes() if each.pid != program.pid]
    assert f"does not hold yet in early_worker.py (pid {child.pid}):" in said
    assert "not hold yet" not in client.do("delete 1", f"break {spec} then set locals.number 5; continue")
    program.type("3\n")
    assert program.finish().endswith("got 25\n")
    assert "< 0): lines can be missed in children that were running" in program.stderr


@pytest.mark.skipif(sys.version_info >= (3, 12), reason="later Pythons trace every thread")
def test_threads_that_cannot_be_traced_are_named(lab):
    program, client = start_counter(lab)
    assert "missed" not in client.do(f"break line {SERVE}")
    program.type("brief")
    program.printed("lines can be missed in a thread that ran briefly")
    program.type("stray")
    program.printed("lines can be missed in the thread that runs serve (counter.py)")
    assert "the thread that runs serve" in client.do(f"break line {READ}")


def test_one_that_never_fired_is_named_with_its_reason(lab):
    specs = ["line tills.py:3", f"line {line('share')}", f"line {line('cut')} if locals.price < 0"]
    program = launch_till(lab, "plain", *specs)
    assert program.finish().startswith("due 90")
    assert [each.partition("never fired: ")[2] for each in program.stderr.splitlines()] == [
        f"no file tills.py was loaded ({specs[0]})",
        f"that line did not run while it was set ({specs[1]})",
        f"its condition was never true ({specs[2]})",
    ]
    assert (
        "has no code; line 3 has" in lab.agdbg("run", "--no-ui", "--break", "line till.py:2", "till.py", code=2).stderr
    )


def test_it_holds_once_at_a_comprehension_and_runs_its_commands(lab):
    program, client = debug_till(lab, "plain", f"line {line('plain')}")
    assert "has no code" in client.refusal("break line till.py:2")
    assert "no file other.py is loaded" in client.do("break line other.py:2")
    assert go(client, f"break line {line('discounted')} then set locals.cut 1; continue", "continue") == "the end"
    assert program.finish().startswith("due 99\n")


@pytest.mark.parametrize("function", ["plain", "awaited", "streamed", "flowing"])
def test_a_definition_is_no_line_of_its_function(function):
    first = int(line(function).partition(":")[2])
    for number in (first - 2, first - 1):
        with pytest.raises(Refused, match=f"{function}, which begins at line {first}"):
            LinePlace(str(PROGRAMS / "till.py"), number).check([])
    assert LinePlace(str(PROGRAMS / "till.py"), first).check([]) is None


def test_which_files_a_name_means():
    def names(file, filename):
        return LinePlace(file, 1).names(filename)

    assert names("agent.py", "/srv/app/agent.py") and names("./app/agent.py", "/srv/app/agent.py")
    assert not names("agent.py", "/srv/app/my_agent.py") and not names("pp/agent.py", "/srv/app/agent.py")
    assert not names("agent.py", "/env/site-packages/acme/agent.py")
    assert names("acme/agent.py", "/env/site-packages/acme/agent.py")
    with pytest.raises(Refused, match="part of Python"):
        LinePlace(shutil.__file__, 100).check([])


@pytest.mark.parametrize(
    ("spec", "complaint"),
    [
        ("line", "FILE:LINE"),
        ("line a.py", "FILE:LINE"),
        ("line a.py:0", "FILE:LINE"),
        ("line a.py:3 if result", "locals.result"),
        ("tool if locals.x", "only a line has locals"),
    ],
)
def test_bad_specs(spec, complaint):
    with pytest.raises(Refused, match=complaint):
        parse_breakpoint(spec)
