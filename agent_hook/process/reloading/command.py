"""The steps of a reload, in order, and its answer."""

import linecache
import os
import threading

from agent_hook.capture.scalars import safe_text
from agent_hook.control import loaded_sources
from agent_hook.control.loaded_sources import LoadedFile
from agent_hook.engine.calls import Host
from agent_hook.errors import Refused
from agent_hook.process.reloading import functions, top_level, traces
from agent_hook.process.reloading.edits import Edit
from agent_hook.process.reloading.moved_lines import displaced
from agent_hook.process.reloading.versions import Version
from agent_hook.protocol.commands import Ack
from agent_hook.protocol.events import Intervention

_lock = threading.Lock()
_compiled: dict[LoadedFile, list[Version]] = {}
"""Kept, since a live function's code object tells which of them it has."""


def reload(session: Host, hold: int | None = None) -> Ack:
    session.require_python("reload")
    with _lock:
        missing: set[str] = set()
        # Those with something left out too, since another file may now supply what they lacked.
        changed = {file.path for file in loaded_sources.changed()}
        files = [file for file in list(loaded_sources.files.values()) if file.path in changed or file.left_out]
        edits = [_read(file, missing) for file in files]
        imported = session.gate.imported
        running = _apply(edits, missing, imported.name if imported else "") if edits else []
        for edit in edits:
            edit.file.note_reload(edit.new.source, [safe_text(each) for each in edit.left_out])
            _compiled[edit.file] = list(dict.fromkeys([*edit.earlier, edit.new]))
            linecache.checkcache(edit.file.path)
    done = [safe_text(each) for edit in edits for each in edit.done]
    left_out = [each for edit in edits for each in edit.file.left_out]
    outcome = {"changed": done, "left_out": left_out, "running": running}
    with session.gate.changing() as control:
        if done or (changed and left_out):
            subject = ", ".join(each.rpartition(" ")[2] for each in done) or "nothing"
            call = control.holds[hold].hold.call if hold in control.holds else None
            session.journal.write(Intervention(call=call, word="reload", subject=subject, after=outcome))
        breakpoints = list(control.breakpoints.values())
    warnings = [safe_text(each) for edit in edits for each in (*edit.warnings, *displaced(breakpoints, edit))]
    constants = [safe_text(name) for edit in edits for name in edit.replaced_constants]
    return Ack(data=outcome | {"warnings": list(dict.fromkeys(warnings)), "constants": list(dict.fromkeys(constants))})


def _read(file: LoadedFile, missing: set[str]) -> Edit:
    try:
        earlier = _compiled.get(file) or [Version(file.path, file.versions[0])]
        source = loaded_sources.read(file.path)
        new = earlier[-1] if source == earlier[-1].source else Version(file.path, source)
    except SyntaxError as error:
        place = f"{os.path.basename(file.path)}:{error.lineno or 1}"
        raise Refused(safe_text(f"{place}: {error.msg}. Nothing was reloaded.")) from None
    except (OSError, ValueError) as error:
        raise Refused(safe_text(f"cannot read {file.path} ({error}). Nothing was reloaded.")) from None
    namespaces = {id(each): vars(each) for path, each in loaded_sources.program_modules() if path == file.path}
    return Edit(file, earlier, new, list(namespaces.values()), missing)


def _apply(edits: list[Edit], missing: set[str], target: str) -> list[str]:
    """Returns the changed functions that are running, and so go on with their old code."""
    heap = functions.look_through_heap({edit.file.path for edit in edits})
    program = traces.Program(target, heap)
    for edit in edits:
        top_level.add_functions_and_constants(edit)
    for edit in edits:
        top_level.add_imports(edit)
    for edit in edits:
        traces.follow_rebound_names(edit, program)
    swaps = [swap for edit in edits for swap in functions.plan_swaps(edit, heap)]
    swaps = functions.drop_those_that_would_fail(swaps, missing)
    running = {each.new.code.co_qualname for each in swaps if each.is_change and each.live.__code__ in heap.running}
    for swap in swaps:
        functions.carry_out(swap)
    for edit in edits:
        traces.name_what_old_functions_made(edit, program, heap)
        reloaded = [each.new.code.co_name for each in swaps if each.edit is edit and each.is_change]
        traces.name_stale_caches(edit, program, heap, reloaded)
    return sorted(running)
