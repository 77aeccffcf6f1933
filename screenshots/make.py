"""Makes the screenshots from the real app: `python screenshots/make.py`.

It needs Chromium on PATH, and the fonts Fira Code and Symbola. Other SVG renderers misplace the cells.
"""

import asyncio
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent))

from agdbg.cli.screen import start_demo  # noqa: E402
from tests.screen import screen  # noqa: E402

SIZE = (132, 38)


def save(ui, name, scratch):
    svg = re.sub(r"@font-face \{.*?\}", "", ui.app.export_screenshot(title="agdbg"), flags=re.DOTALL)
    svg = svg.replace("Fira Code, monospace", "Fira Code, Symbola, monospace; font-variant-ligatures: none")
    width, height = (round(float(side)) for side in re.search(r'viewBox="0 0 (\S+) (\S+)"', svg).groups())
    page = scratch / "page.html"
    page.write_text(f'<meta charset="utf-8"><body style="margin:0;width:{width}px">{svg}')
    quiet = ["--disable-gpu", "--no-first-run", "--disable-background-networking", "--disable-component-update"]
    command = [shutil.which("chromium") or "chromium-browser", "--headless", "--hide-scrollbars", *quiet]
    command += ["--no-sandbox"] if os.geteuid() == 0 else []
    command += [f"--user-data-dir={scratch}/chromium", "--default-background-color=00000000"]
    command += [f"--window-size={width},{height}", f"--screenshot={HERE / name}.png", page.as_uri()]
    subprocess.run(command, check=True, capture_output=True)


async def main(scratch):
    os.environ["AGDBG_HOME"] = str(scratch / "home")
    async with screen(size=SIZE, launch=start_demo("support"), is_demo=True) as ui:

        async def shoot(name, *texts):
            await ui.shows(*texts)
            await ui.pilot.pause(0.3)
            save(ui, name, scratch)

        await shoot("idle", "send APPROVE")
        ui.burst(":break tool refund if state.attempts == 3\nsend APPROVE\n")
        await ui.shows("HELD")
        ui.burst("set args.amount 450\n")
        await ui.shows("900.0 → 450.0")
        await ui.press("escape")
        await shoot("held", "c continue")
        second_reply = [each for each in ui.app.debugger.source.history.entries if each.kind == "model"][1]
        ui.burst(f":goto {second_reply.seq}\n")
        await ui.shows("PAST")
        await ui.press("escape")
        await shoot("conversation", "new since call")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        asyncio.run(main(Path(folder)))
