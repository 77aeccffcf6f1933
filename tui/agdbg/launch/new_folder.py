"""Makes the folder of a launch. The program waits for that, so breakpoints and msgspec are loaded only if needed."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from agdbg.errors import BadInput, unwritable_home
from agent_hook.errors import Refused
from agent_hook.storage.home import PLAN_FILE, private_folder, write_private

if TYPE_CHECKING:
    from agent_hook.control.machine import Control

OUTPUT_FILE = "output.log"


def create_folder(specs: list[str], *, paused: bool) -> Path:
    control = _control_with(specs) if specs or paused else None
    try:
        folder = private_folder("launches") / f"launch-{os.urandom(4).hex()}"
        folder.mkdir(mode=0o700)
        write_private(folder / OUTPUT_FILE, b"")
        if control is None:
            write_private(folder / PLAN_FILE, b"{}")
        else:
            from agent_hook.control.plan import Plan, SharedPlan

            plan = SharedPlan(folder)
            plan.write(Plan(paused=paused))
            plan.publish(control)
    except OSError as error:
        raise unwritable_home(error) from None
    return folder


def _control_with(specs: list[str]) -> "Control":
    from agent_hook.control.machine import Control

    control = Control()
    for spec in specs:
        try:
            if place := control.add_breakpoint(spec).place:
                place.check([])
        except Refused as refusal:
            from agent_hook.capture.redact import redact

            raise BadInput(f"--break {redact(spec)}: {refusal}") from None
    return control
