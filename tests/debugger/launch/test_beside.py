import sys

from tests.harness import eventually

AS_ON_MACOS = """
    from agdbg.cli.main import main
    from agdbg.launch import beside_posix

    beside_posix._MAY_GO_ON_AFTER_FORK = False
    main()
"""


def test_the_report_is_also_given_where_a_fork_must_exec(lab):
    command = [sys.executable, lab.write(AS_ON_MACOS), "run", "--no-ui", "--break", "tool refund", "--"]
    program = lab.spawn([*command, sys.executable, "-c", "import os; os._exit(3)"])
    program.finish(3)
    eventually(lambda: "breakpoint 1 never fired" in program.stderr)
