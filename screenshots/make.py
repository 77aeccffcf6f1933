"""Makes the screenshots and the README's GIF from the real app: `python screenshots/make.py`.

It needs the `screenshots` and `frameworks` extras, Chromium on PATH, and the fonts Fira Code and Symbola. Other SVG
renderers misplace the cells.
"""

import asyncio
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent))

from agdbg.cli.screen import start_demo  # noqa: E402
from agdbg.sources.recording import recordings  # noqa: E402
from agdbg.sources.targets import open_file  # noqa: E402
from tests.screen import screen  # noqa: E402

SIZE = (124, 34)
GIF_WIDTH = 1100


class Camera:
    def __init__(self, scratch):
        self._scratch = scratch
        self._stills = {}
        self._film = []

    async def take(self, ui, *texts, name=None, seconds=None):
        """Once the texts show: a screenshot called `name`, a frame of the GIF that lasts `seconds`, or both."""
        await ui.shows(*texts)
        await ui.pilot.pause(0.15)
        svg = ui.app.export_screenshot(title="agdbg")
        self._stills |= {name: svg} if name else {}
        self._film += [(svg, seconds)] if seconds else []

    def develop(self):
        for name, svg in self._stills.items():
            self._render(svg).save(HERE / f"{name}.png", optimize=True)
        frames = [self._render(svg) for svg, _ in self._film]
        size = GIF_WIDTH, frames[0].height * GIF_WIDTH // frames[0].width
        frames = [frame.convert("RGB").resize(size, Image.Resampling.LANCZOS) for frame in frames]
        # The default method spends its colours on the greys, and loses the red of an error.
        first, *rest = (frame.quantize(192, Image.Quantize.FASTOCTREE) for frame in frames)
        lengths = [1000 * seconds for _, seconds in self._film]
        first.save(HERE / "demo.gif", save_all=True, append_images=rest, duration=lengths, loop=0, optimize=True)

    def _render(self, svg):
        svg = re.sub(r"@font-face \{.*?\}", "", svg, flags=re.DOTALL)
        svg = svg.replace("Fira Code, monospace", "Fira Code, Symbola, monospace; font-variant-ligatures: none")
        width, height = (round(float(side)) for side in re.search(r'viewBox="0 0 (\S+) (\S+)"', svg).groups())
        page, picture = self._scratch / "page.html", self._scratch / "page.png"
        page.write_text(f'<meta charset="utf-8"><body style="margin:0;width:{width}px">{svg}')
        command = [shutil.which("chromium") or "chromium-browser", "--headless", "--hide-scrollbars", "--disable-gpu"]
        command += ["--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
        command += ["--no-sandbox"] if os.geteuid() == 0 else []
        command += [f"--user-data-dir={self._scratch}/chromium", "--default-background-color=00000000"]
        command += [f"--window-size={width},{height + 100}", f"--screenshot={picture}", page.as_uri()]
        subprocess.run(command, check=True, capture_output=True)
        return Image.open(picture).crop((0, 0, width, height))


async def the_demo(camera):
    async with screen(size=SIZE, launch=start_demo("support"), is_demo=True) as ui:
        await camera.take(ui, "model scripted", seconds=0.9)
        await camera.take(ui, "find_order(", seconds=0.7)
        await camera.take(ui, "RUNNING  model", "✓ find_order", name="live", seconds=0.9)
        await camera.take(ui, "send APPROVE", seconds=1.6)
        ui.burst(":break tool refund if state.attempts == 3")
        await camera.take(ui, "attempts == 3", seconds=1.6)
        await ui.press("enter", "escape", "a")
        await camera.take(ui, "enter chooses", name="idle", seconds=1.4)
        await ui.press("enter")
        await camera.take(ui, "✗ refund", seconds=0.8)
        await camera.take(ui, "HELD", seconds=1.8)
        await ui.press("e")
        await camera.take(ui, "ctrl+s applies", seconds=0.8)
        await ui.press("down", "end", *["backspace"] * 5, *"450")
        await camera.take(ui, "450", name="held", seconds=1.4)
        await ui.press("ctrl+s")
        await camera.take(ui, "✎ set args", seconds=1.8)
        await ui.press("c")
        await camera.take(ui, "NEXT_TICKET", seconds=2.5)
        second_reply = ui.app.debugger.source.history.runs[0].model_calls[1]
        ui.burst(f":goto {second_reply.seq}\n")
        await ui.shows("PAST")
        await ui.press("escape")
        await camera.take(ui, "new since call", name="conversation", seconds=2.5)
        await fix_the_bug(camera, ui)


async def fix_the_bug(camera, ui):
    ui.burst(".:send NEXT_TICKET\n\x1b")
    await camera.take(ui, "before tool find_order", "Press i", seconds=1.8)
    await ui.press("i")
    await camera.take(ui, "▶     price, percent_off", seconds=1.2)
    await ui.press("n")
    await camera.take(ui, "▶     discount", seconds=1.0)
    await ui.press("n")
    await camera.take(ui, "discount* 24.0", name="source", seconds=3.0)
    script = Path(ui.app.debugger.hold.where.rpartition(":")[0])
    script.write_text(re.sub(r"/ 10  #.*", "/ 100", script.read_text()))
    await camera.take(ui, "has changed on disk", "Press U", seconds=1.6)
    await ui.press("U")
    await camera.take(ui, "reloaded find_order", seconds=1.8)
    await ui.press("f")
    await camera.take(ui, "The total is 0", seconds=1.6)
    await ui.press("R")
    await camera.take(ui, "retry of", "21.6", seconds=3.5)


async def on_langgraph(camera):
    async with screen(size=SIZE, launch=start_demo("langgraph")) as ui:
        await camera.take(ui, "IDLE", "ask_manager", name="langgraph")


def record_travel_agent(*args):
    subprocess.run([sys.executable, HERE / "travel_agent.py", *args], check=True)
    return recordings()[-1].rename(f"{args[0]}.jsonl")


async def the_travel_agent(camera):
    stuck, mended = record_travel_agent("stuck"), record_travel_agent("mended")
    async with screen(size=SIZE, target=open_file(str(stuck))) as ui:
        await ui.shows("RECORDING")
        await ui.press("!")
        await ui.shows("enter chooses")
        await ui.press("j", "enter")
        await camera.take(ui, "PAST", "evidence", name="loop")
        ui.burst(f":compare {mended}\n")
        await camera.take(ui, "next difference", name="compare")
    async with screen(size=SIZE, target=open_file(str(mended))) as ui:
        await ui.shows("RECORDING")
        last_act = [each for each in ui.app.debugger.source.history.entries if each.name == "act"][-1]
        ui.burst(f":goto {last_act.seq}\n")
        await ui.shows("PAST")
        await ui.press("escape", "4")
        await camera.take(ui, "+ booking", name="diff")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        os.chdir(folder)
        os.environ["AGDBG_HOME"] = f"{folder}/home"
        os.environ["AGDBG_DEMO_PACE"] = "2"  # The camera must not miss a call on a busy machine.
        camera = Camera(Path(folder))
        asyncio.run(the_demo(camera))
        asyncio.run(on_langgraph(camera))
        asyncio.run(the_travel_agent(camera))
        camera.develop()
