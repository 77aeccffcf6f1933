"""`agdbg listen`."""

import contextlib
import os
import signal
import sys
import time

import click

from agdbg.cli.output import print_error
from agdbg.errors import unwritable_home
from agdbg.launch.system import system


@click.command()
def listen() -> None:
    """Print an address for an XState program that is started elsewhere, and record it until Ctrl-C.

    \b
    Examples:
      agdbg listen
      STATELY_INSPECT_URL=ADDRESS node agent.js    in a second terminal
      agdbg attach                                 in a third
    """
    from agdbg.xstate.address import VARIABLE, Address
    from agdbg.xstate.listener import Listener
    from agdbg.xstate.recorder import Identity

    for number in system.ENDING_SIGNALS:
        signal.signal(number, signal.default_int_handler)
    address, identity = Address(), Identity(os.getpid(), "xstate", ["agdbg", "listen"])
    listener = Listener(address, identity, lambda recorder: print_error("an inspector has connected"))
    try:
        recording = listener.announce().journal.path
    except OSError as error:
        raise unwritable_home(error) from None
    with contextlib.suppress(KeyboardInterrupt):
        click.echo(address.url)
        print_error(f"start the program with that address in {VARIABLE}, and watch it with: agdbg attach {os.getpid()}")
        sys.stderr.flush()
        while True:
            time.sleep(1)
    listener.hang_up()
    listener.finish()
    if recording is not None:
        print_error(f"the recording is {recording}")
