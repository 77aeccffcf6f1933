"""Runs `agdbg` in a real pseudo-terminal, read through a terminal emulator."""

import fcntl
import os
import pty
import select
import struct
import subprocess
import termios

import pyte

from tests.harness import AGDBG, PATIENCE, eventually


class Terminal:
    """A context manager: `lab.enter_context(Terminal(lab, "demo"))`."""

    def __init__(self, lab, *args, size=(130, 40), env=None, command=AGDBG):
        self._master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("HHHH", size[1], size[0], 0, 0))
        self._screen = pyte.Screen(*size)
        self.raw, self._text = b"", None
        self._stream = pyte.ByteStream(self._screen)
        inherited = {name: value for name, value in os.environ.items() if name not in ("COLUMNS", "LINES")}
        self.process = subprocess.Popen(
            [*command, *map(str, args)],
            stdin=slave,
            stdout=slave,
            stderr=slave,
            cwd=lab.folder,
            env=inherited | {"TERM": "xterm-256color"} | (env or {}),
            start_new_session=True,
        )
        os.close(slave)

    def text(self):
        try:
            while select.select([self._master], [], [], 0)[0]:
                data = os.read(self._master, 65536)
                self.raw += data
                self._stream.feed(data)
                self._text = None
        except OSError:  # The other end has closed.
            pass
        self._text = self._text or "\n".join(self._screen.display)
        return self._text

    def shows(self, *texts):
        eventually(lambda: all(text in self.text() for text in texts), lambda: f"{texts} in:\n{self.text()}")

    def hides(self, text):
        eventually(lambda: text not in self.text(), lambda: f"{text!r} to leave:\n{self.text()}")

    def type(self, keys):
        os.write(self._master, keys.encode())

    def escape(self):
        """Esc is told from Alt+key by the silence after it, so the next key must wait for its effect."""
        self.type("\x1b")
        self.shows("q quit")

    def finish(self):
        eventually(lambda: self.text() and self.process.poll() is not None, self.text)
        return self.process.returncode

    def __enter__(self):
        return self

    def __exit__(self, *details):
        self.process.kill()
        self.process.wait(PATIENCE)
        os.close(self._master)
