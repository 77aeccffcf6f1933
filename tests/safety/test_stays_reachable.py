"""A hold can be reached, or the user is told that it cannot."""

import os
import signal
import sys

import pytest

from tests.harness import eventually

REFUND = """
    import os, shutil, subprocess, sys
    import agent_hook

    @agent_hook.tool
    def refund(amount):
        print("REFUNDED", amount)
"""


def test_a_hold_goes_when_its_loop_is_closed_under_it(lab):
    closes_its_loop = """
        import asyncio
        @agent_hook.tool(name="refund")
        async def refund_later(amount): ...

        loop = asyncio.new_event_loop()
        task = loop.create_task(refund_later(1))
        loop.run_until_complete(loop.run_in_executor(None, input))
        loop.close()
        input()
    """
    program, client = lab.debug([REFUND, closes_its_loop], "tool refund")
    client.holds(1)
    program.type()
    client.holds(0)


def test_exec_fails_on_a_process_that_does_not_answer(lab):
    program, _ = lab.debug([REFUND, "refund(1)"], "tool refund")
    os.kill(program.pid, signal.SIGSTOP)
    assert "does not answer" in lab.agdbg("exec", program.pid, "-c", "holds", code=1).stderr


def test_a_process_whose_home_was_deleted_is_found_again(lab):
    source = "shutil.rmtree(os.environ['AGDBG_HOME']); print('deleted'); refund(900)"
    program = lab.launch([REFUND, source], "--break", "tool refund")
    program.printed("was deleted")
    client = lab.attach(program)
    assert client.at() == "before tool refund"
    client.do("set args.amount 90", "continue")
    assert program.finish() == "deleted\nREFUNDED 90\n"


@pytest.mark.parametrize(("options", "printed"), [(["--break", "tool refund"], "2\n"), ([], "REFUNDED 900\n0\n")])
def test_a_child_that_cannot_start_its_hook_runs_only_if_nothing_is_armed(lab, options, printed):
    source = """
        if sys.argv[1:]:
            refund(900)
        else:
            shutil.rmtree(os.environ["AGDBG_LAUNCH"])
            print(subprocess.run([sys.executable, __file__, "child"]).returncode)
    """
    program = lab.launch([REFUND, source], *options)
    assert program.finish() == printed
    assert "cannot listen (FileNotFoundError" in program.stderr


def test_a_python_without_agdbg_may_help_but_not_run_an_agent(lab):
    lab.write("print('REFUNDED')", "pydantic_ai.py")
    source = f"""
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", "bare"], env={{"PATH": {os.defpath!r}}})
        for code in ("print('helped')", "import pydantic_ai"):
            print(subprocess.run(["bare/bin/python", "-c", code]).returncode)
    """
    program = lab.launch([REFUND, source], "--break", "tool refund")
    assert program.finish() == "helped\n0\n2\n"
    assert "cannot load the hook" in program.stderr and "this process was stopped" in program.stderr


@pytest.mark.parametrize("order", ["{listen}; {patch}", "{patch}; {listen}"])
def test_a_process_under_gevent_is_answered(lab, order):
    start = order.format(listen="agent_hook.listen()", patch="from gevent import monkey; monkey.patch_all()")
    program = lab.start(["import agent_hook", start, "print('ready'); print(agent_hook.wait_for_event(['GO']).type)"])
    program.printed("ready")
    lab.attach(program).do("wait", "send GO")
    assert program.finish() == "ready\nGO\n"


def test_a_model_breakpoint_says_that_it_cannot_see_gevents_sockets(lab):
    source = "from gevent import monkey; monkey.patch_all()"
    assert "gevent" not in lab.agdbg("run", "--no-ui", lab.write(source)).stderr
    program = lab.launch(source, "--break", "model")
    program.finish()
    assert "`break model` cannot hold a request that is written to one of gevent's sockets" in program.stderr


def test_a_client_that_comes_while_gevent_patches_is_answered(lab):
    source = """
        import threading, time, agent_hook
        from gevent import monkey

        agent_hook.listen()
        monkey.patch_all(queue=False)
        print("ready")
        while not any(each.name == "agdbg-client" for each in threading.enumerate()):
            time.sleep(0.01)
        time.sleep(0.1)  # The length of the gap is what is tested.
        monkey.patch_queue()
        print(agent_hook.wait_for_event(["GO"]).type)
    """
    program = lab.start(source)
    program.printed("ready")
    lab.attach(program).do("wait", "send GO")
    assert program.finish() == "ready\nGO\n"


def test_a_guard_against_blocking_calls_spares_the_hook_and_still_guards_the_program(lab):
    worker = """
        import asyncio, time
        from blockbuster import BlockingError, blockbuster_ctx

        @agent_hook.tool
        async def pay(amount):
            raise ValueError(amount)

        async def main():
            with blockbuster_ctx():
                async with agent_hook.run("r", state={"n": 1}):
                    refunded = agent_hook.tool(lambda amount: amount, name="refund")(900)
                    try:
                        await pay(900)
                    except ValueError as error:
                        failed = error.args
                    try:
                        time.sleep(0.001)
                    except BlockingError:
                        return refunded, failed

        print(asyncio.run(main()))
    """
    lab.write([REFUND, worker], "worker.py")
    parent = lab.launch(f"import subprocess; subprocess.run([{sys.executable!r}, 'worker.py'])", "--break", "tool")
    lab.agdbg("exec", "--timeout", "60", *("-cwait", "-cset args.amount 90", "-ccontinue") * 2)
    assert parent.finish() == "(90, (90,))\n"
    assert eventually(lambda: parent.stderr) and "BlockingError" not in parent.stderr
