"""`attach --via`, through the real ssh and an sshd of the test's own."""

import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from agdbg.errors import BadInput
from agdbg.sources import via
from agdbg.sources.via import RelayedProcess
from tests.environments import needs
from tests.harness import eventually
from tests.programs import ONE_RUN, SHOP
from tests.terminal import Terminal

SSHD = "/usr/sbin/sshd"
BIN = Path(sys.executable).parent
needs_sshd = needs("sshd", os.path.exists(SSHD) and shutil.which("ssh") and (os.getuid() or os.path.isdir("/run/sshd")))


class Host:
    """Its logins are noisy, and its agents live in a home that the debugger's side does not have."""

    def __init__(self, lab):
        self._lab, self.folder = lab, lab.folder / "ssh"
        self.folder.mkdir()
        self.home = self.folder / "far-home"
        for key in ("host", "user"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.folder / key], check=True)
        with socket.create_server(("127.0.0.1", 0)) as spare:
            port = spare.getsockname()[1]
        lab.write(f"[127.0.0.1]:{port} {(self.folder / 'host.pub').read_text()}", "ssh/known_hosts")
        lab.write("Authorized use only\n", "ssh/banner")
        lab.write(
            f"""
            ListenAddress 127.0.0.1:{port}
            HostKey {self.folder}/host
            AuthorizedKeysFile {self.folder}/user.pub
            AuthenticationMethods publickey
            PidFile none
            StrictModes no
            PermitUserRC no
            Banner {self.folder}/banner
            SetEnv HOME={self.folder} AGDBG_HOME={self.home}
            ForceCommand printf 'Welcome\\nno newline'; PATH={BIN}:$PATH; eval "$SSH_ORIGINAL_COMMAND"
            """,
            "ssh/sshd_config",
        )
        lab.write(
            f"""
            Host far
            HostName 127.0.0.1
            Port {port}
            IdentityFile {self.folder}/user
            IdentitiesOnly yes
            IdentityAgent none
            UserKnownHostsFile {self.folder}/known_hosts
            GlobalKnownHostsFile none
            BatchMode yes
            """,
            "ssh/config",
        )
        self.ssh = f"ssh -F {shlex.quote(str(self.folder / 'config'))}"
        # Tells the test which process to kill, and then becomes ssh.
        noting_pid = shlex.join(["sh", "-c", 'echo $$ > "$0"; exec "$@"', str(self.folder / "pid")])
        self.via = f"{noting_pid} {self.ssh} far"
        self.boot()

    def boot(self):
        self._sshd = self._lab.spawn([SSHD, "-D", "-e", "-f", self.folder / "sshd_config"])
        self._sshd.printed("Server listening")

    def drop_off_the_network(self):
        self._sshd.kill()
        os.kill(int((self.folder / "pid").read_text()), signal.SIGKILL)

    def start(self, source, name="agent.py"):
        pausing = "import agent_hook; agent_hook.listen(pause=True)"
        program = self._lab.start([pausing, *source], env={"AGDBG_HOME": str(self.home)}, name=name)
        program.printed("To attach")
        return program


def refusal(via, target=None):
    with pytest.raises(BadInput) as caught:
        RelayedProcess(via, target, as_screen=False)
    return str(caught.value)


@needs_sshd
def test_a_dropped_ssh_releases_nothing_and_comes_back_with_no_gap_or_duplicate(lab):
    host = Host(lab)
    counting = """
    for n in range(2):
        input()
        for k in range(300):
            agent_hook.emit("n", 300 * n + k)
        print("said", n)
    """
    program = host.start([SHOP, ONE_RUN, counting])
    client = lab._client(RelayedProcess(host.via, None, as_screen=True), True)
    assert client.at("break tool refund", "continue") == "before tool refund"

    host.drop_off_the_network()
    client.until(lambda: "Connection refused" in (client.source.problem or ""))
    assert client.source.condition == "reconnecting" and "not connected" in client.refusal("continue")
    host.boot()
    client.until(lambda: client.source.condition == "live")
    assert "refunded" not in program.stdout and client.source.problem is None
    client.do("set args.amount 90", "continue")
    program.printed("refunded 8812 90")

    program.type()
    program.printed("said 0")
    host.drop_off_the_network()
    program.type()
    program.finish()
    host.boot()
    client.until(lambda: client.source.is_over)
    assert client.source.condition == "exited"
    assert [each.field("data") for each in client.calls("emit")] == list(range(600))


@needs_sshd
def test_the_screen_attaches_through_ssh_and_each_failure_names_its_cause(lab):
    host = Host(lab)
    assert "no agent is listening" in lab.agdbg("attach", "--via", host.via, code=2).stderr
    first, second = host.start([SHOP, ONE_RUN]), host.start([SHOP, ONE_RUN], "two words.py")
    assert f"name one by its pid:\n  {first.pid}  agent.py\n  {second.pid}  two words.py" in refusal(host.via)
    assert "agdbg is not installed" in refusal(f"{host.via} env PATH=/nowhere")
    assert "leave out its -t" in refusal(f"{host.ssh} -tt far")
    assert "passes no input on" in refusal(f"{host.ssh} -n far")
    assert "Permission denied" in refusal(f"{host.ssh} -o PubkeyAuthentication=no far")

    by_path = f"{host.ssh} far env PATH=/nowhere {BIN}/agdbg"
    terminal = lab.enter_context(Terminal(lab, "attach", "two words", "--via", by_path))
    terminal.shows("HELD", "before step triage", f"pid {second.pid}")
    terminal.type("c")
    terminal.shows("ENDED")
    assert "refunded" in second.finish() and first.process.poll() is None
    terminal.type("q")
    assert terminal.finish() == 0


def test_a_command_that_goes_quiet_without_ending_is_replaced(lab, monkeypatch):
    monkeypatch.setattr(via, "_PING_SECONDS", 0.5)
    program = lab.launch([SHOP, ONE_RUN], "--pause")
    program.printed("To attach")
    noting_pid = shlex.join(["sh", "-c", 'echo $$ >> "$0"; exec "$@"', str(pids := lab.folder / "pids")])
    client = lab._client(RelayedProcess(f"{noting_pid} {BIN}/agdbg", None, as_screen=True), True)
    os.kill(int(pids.read_text().split()[0]), signal.SIGSTOP)
    client.until(lambda: client.source.condition == "live" and len(pids.read_text().split()) > 1)
    assert "refunded" not in program.stdout and client.source.status.holds


def test_a_command_that_passes_words_on_as_they_are_works_too(lab):
    """As `docker exec -i app` does."""
    assert "cannot run no-such-docker" in refusal("no-such-docker exec -i app")
    assert "No closing quotation" in refusal("ssh 'host") and "needs a command" in refusal(" ")
    program = lab.launch([SHOP, ONE_RUN], "--pause")
    program.printed("To attach")
    client = lab._client(RelayedProcess(f"env PATH={BIN}", str(program.pid), as_screen=True), True)
    assert client.at() == "before step triage"
    client.close()
    eventually(lambda: program.stderr.count("To attach") == 2, "the agent to see that its debugger has gone")
    assert "refunded" not in program.stdout
