"""Does what `agdbg run --break 'tool refund' asking.py` does, with a screen that needs no terminal."""

import asyncio
import sys

from agdbg.launch.environment import environment_for
from agdbg.launch.folder import Launch
from agdbg.ui import faults
from agdbg.ui.app import DebuggerApp


async def main():
    launch = Launch.create(["tool refund"], paused=False)
    environment = environment_for(launch.folder, must_listen=True)
    launch.start_keeper([sys.executable, "asking.py"], environment, ends_with_debugger=True)
    app = DebuggerApp(None, launch=launch)

    async def until(condition):
        async with asyncio.timeout(60):
            while not condition():
                await asyncio.sleep(0.05)

    def said(text, times=1):
        return until(lambda: launch.output_file.read_text("utf-8").count(text) == times)

    async with app.run_test(size=(100, 30)) as pilot:
        for start in (1, 2):
            await said("amount → ", start)
            app.commands.submit(f"input {start}00")
            await until(lambda: app.debugger.hold is not None)
            await asyncio.sleep(0.5)  # The screen ignores a key that came too soon to be meant for this hold.
            await pilot.press("c")
            await said("resting", start)
            if start == 1:
                app.commands.submit("restart")
        launch.order("interrupt")
        await until(lambda: launch.progress().exit_code is not None)
    assert not faults.seen, faults.seen
    sys.stdout.buffer.write(launch.output_file.read_bytes())


asyncio.run(main())
