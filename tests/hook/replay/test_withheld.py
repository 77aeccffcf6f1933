"""A verdict owns up to what it could not see: private attributes, and commands that no seal is in."""

import pytest

ACT = "import agent_hook\nact = agent_hook.tool(lambda order=None: 'done', name='act')"
ORDERS = {
    "plain": """
        class Order:
            def __init__(self):
                self.id, self._amount = 1, 5
    """,
    "dataclass": """
        import dataclasses
        Order = dataclasses.make_dataclass("Order", [("id", int, 1), ("_amount", int, 5)])
    """,
    "pydantic": """
        import pydantic
        class Order(pydantic.BaseModel):
            id: int = 1
            _amount: int = 5
    """,
}


@pytest.mark.parametrize("order", ORDERS.values(), ids=ORDERS)
def test_a_private_attribute_is_listed_by_the_verdict_and_by_diff(lab, order):
    source = [ACT, order, "act([Order()])"]
    file = lab.record(source)[1].source.file
    assert "not compared: Order._amount (private" in lab.verify(source, file).stderr
    assert "Order._amount (private" in lab.agdbg("diff", file, file).stdout


def test_a_command_that_the_program_starts_is_named_without_its_arguments(lab):
    commands = """
        import os, platform, subprocess
        act(), platform.processor()
        subprocess.run(["true", "secret"]), subprocess.run("A=secret echo", shell=True), os.system("/bin/true secret")
        os.waitpid(os.posix_spawnp("true", ["true"], os.environ), 0), os.spawnlp(os.P_WAIT, "true", "true")
        subprocess.run(["/bin/true"], close_fds=False)
    """
    verdict = lab.verify([ACT, commands], lab.record([ACT, commands])[1]).stderr
    assert "the command true, whose connections a replay cannot see ×5" in verdict and "the command echo" in verdict
    assert "secret" not in verdict and "uname" not in verdict


def test_a_python_that_starts_without_the_hook_is_named_too(lab):
    children = """
        import os, subprocess, sys
        act()
        for flags, env in ([], {}), ([], os.environ | {"PYTHONPATH": "src"}), (["-X", "utf8", "-uI"], None), ([], None):
            subprocess.run([sys.executable, *flags, "-c", "pass", "-I"], env=env)
    """
    verdict = lab.verify([ACT, children], lab.record([ACT, children])[1]).stderr
    assert "whose connections a replay cannot see ×3" in verdict


CHILDREN = """
    import subprocess, sys
    for name in ("hooked", "bare", "later", "shell"):
        open(f"{name}.py", "w").write(f"print('{name}')")
    subprocess.run([sys.executable, "hooked.py"])
    for script in ("bare.py", "later.py"):
        subprocess.run([sys.executable, script], env={})
    subprocess.run(f"X=1 {sys.executable} -I shell.py", shell=True)
"""


def test_under_a_breakpoint_each_line_holds_once_before_it_starts_such_a_python(lab):
    program, client = lab.debug(CHILDREN, "tool refund")
    assert "no breakpoint can hold in bare.py" in client.debugger.hold.reason and program.stdout == "hooked\n"
    client.at("continue")
    assert "shell.py" in client.debugger.hold.reason and "no breakpoint can hold in later.py" in program.stderr
    client.do("abort")
    program.process.wait()
    assert program.stdout.split() == ["hooked", "bare", "later"]


def test_the_user_can_let_such_pythons_start(lab):
    program = lab.launch(CHILDREN, "--break", "tool refund", env={"AGDBG_WITHOUT": "children"})
    assert "shell" in program.finish() and "no breakpoint can hold in bare.py" in program.stderr


def test_ordinary_children_and_sends_pass_a_job_under_a_breakpoint(lab):
    source = """
        import ctypes, os, socket, subprocess, sys
        subprocess.run([sys.executable, "-c", "pass"], env=getattr(os, "environb", None))
        subprocess.run([sys.executable, "--version"], env={})
        one, other = socket.socketpair()
        one.sendall(b'POST /surveys/7/responses HTTP/1.1\\r\\nContent-Length: 12\\r\\n\\r\\n{"stars": 5}')
        print("sent", one.send(memoryview(ctypes.c_int32(1))))
    """
    program = lab.launch(source, "--break", "tool refund then abort")
    assert "sent 4" in program.finish() and "can hold in" not in program.stderr


def test_a_line_that_starts_many_such_pythons_names_only_a_few(lab):
    source = """
        import contextlib, subprocess
        for number in range(120):
            with contextlib.suppress(FileNotFoundError):
                subprocess.run(["missing/python", f"script{number}.py"], env={})
        with contextlib.suppress(FileNotFoundError):
            subprocess.run(["missing/python", "worker.py"], env={})
    """
    program = lab.launch(source, "--break", "tool refund", env={"AGDBG_WITHOUT": "children"})
    program.finish()
    assert program.stderr.count("can hold in script") == 3 and "can hold in worker.py" in program.stderr


def test_a_generators_change_to_its_argument_is_listed(lab):
    source = """
        import agent_hook

        @agent_hook.tool
        def refund(order):
            order["status"] = "refunded"
            yield "done"

        list(refund({"status": "open"}))
    """
    assert "its change to args.order is not made again" in lab.verify(source, lab.record(source)[1]).stderr


def test_the_verdict_names_the_files_that_the_program_writes_and_what_a_skipped_tool_leaves_undone(lab):
    writes = """
        import os, pathlib, sqlite3, tempfile
        act(), open(__file__), open(os.devnull, "w"), tempfile.TemporaryFile(), sqlite3.connect(":memory:")
        pathlib.Path("report.txt").write_text("done"), sqlite3.connect("shop.db")
    """
    verdict = lab.verify([ACT, writes], lab.record([ACT, writes])[1]).stderr
    assert [line.split()[-1] for line in verdict.partition("opened to write:\n")[2].splitlines()] == [
        "report.txt",
        "shop.db",
    ]
    assert "skipped: 1 tool call, with any effect on globals" in verdict


def test_a_change_by_hand_at_a_line_is_listed(lab):
    source = """
        import agent_hook

        @agent_hook.tool
        def refund(amount):
            return amount

        refund(900)
    """
    program, client = lab.debug(source, "tool refund")
    client.at("into")
    client.do("set locals.amount 90", "py amount + 1", "continue")
    program.finish()
    verdict = lab.verify(source, client).stderr
    assert all(f"tool refund: your `{word}` in it is not done again" in verdict for word in ("py", "set locals"))
