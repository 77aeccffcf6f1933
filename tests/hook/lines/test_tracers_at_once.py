import subprocess
import sys

import pytest

PROGRAM = """
import sys, threading
from agent_hook.engine.tracing_3_11 import Tracer

tracer, is_inside, is_done = Tracer(lambda file: (), print), threading.Event(), threading.Event()

def audit(event, arguments):
    if event == "sys.settrace" and not is_inside.is_set():
        is_inside.set()
        is_done.wait()

sys.addaudithook(audit)
threading.Thread(target=sys.settrace, args=[None], daemon=True).start()
is_inside.wait()
tracer.start()
print(sys.gettrace() is not None)
"""


@pytest.mark.skipif(sys.version_info >= (3, 12), reason="later Pythons are traced by `sys.monitoring`")
def test_a_tracer_is_set_while_another_thread_is_setting_its_own():
    assert subprocess.check_output([sys.executable, "-c", PROGRAM], text=True) == "True\n"
