import importlib.util
import signal
import sys

import pytest

from agent_hook.storage.discovery import live_processes
from tests.harness import PATIENCE, eventually
from tests.programs import SHOP

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("ipykernel"), reason="ipykernel is not installed")


class Notebook:
    def __init__(self, lab):
        from jupyter_client import BlockingKernelClient

        connection = lab.folder / "kernel.json"
        folders = {"IPYTHONDIR": str(lab.folder / "ipython"), "JUPYTER_RUNTIME_DIR": str(lab.folder)}
        self.kernel = lab.spawn([sys.executable, "-m", "ipykernel_launcher", "-f", connection], folders)
        self.kernel.printed("To connect another client")
        self.client = BlockingKernelClient(connection_file=str(connection))
        self.client.load_connection_file()
        self.client.start_channels()
        lab.callback(self.client.stop_channels)
        self.client.wait_for_ready(PATIENCE)

    def start(self, cell):
        self.client.execute(cell, stop_on_error=False)

    def outcome(self):
        while (reply := self.client.get_shell_msg(timeout=PATIENCE))["msg_type"] != "execute_reply":
            pass
        return reply["content"].get("ename", "ok")

    def run(self, cell):
        self.start(cell)
        return self.outcome()


def test_each_cell_is_a_run_and_a_kernel_interrupt_ends_a_hold(lab):
    notebook = Notebook(lab)
    assert notebook.run(SHOP + "agent_hook.listen()\nfind_order('1')") == "ok"
    assert notebook.run("agent_hook.listen()\nfind_order('2')") == "ok"
    client = lab.attach(eventually(live_processes)[0])
    client.do("break tool")
    for cell in ("refund('3', 1)", "@agent_hook.tool\nasync def pay(): ...\nawait pay()"):
        notebook.start(cell)
        assert client.data("wait")["source_line"] == cell.splitlines()[-1]
        notebook.kernel.process.send_signal(signal.SIGINT)
        assert notebook.outcome() in ("KeyboardInterrupt", "CancelledError")
        client.holds(0)
    notebook.start("assert refund('4', 1) == {'paid': 2}")
    client.do("wait", "set args.amount 2", "continue")
    assert notebook.outcome() == "ok"
    client.until(lambda: not client.history.open_runs)
    assert [(run.name, run.entry.status) for run in client.history.runs] == [
        ("notebook", status) for status in ("ok", "ok", "cancelled", "cancelled", "ok")
    ]
