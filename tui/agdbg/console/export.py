"""`export`: keeps what is on the screen."""

from pathlib import Path

from agdbg.console.compare import load_side
from agdbg.console.debugger import Debugger, Need
from agdbg.console.registry import Reply, command, split_word
from agdbg.errors import BadInput
from agdbg.export.files import Export
from agent_hook.errors import Refused

_KINDS = {
    "test": "a pytest that replays it offline, and its fixture",
    "recording": "a copy that the disk cap leaves alone",
    "diagram": "its graph, as Mermaid",
}


def _has_ended(debugger: Debugger) -> object:
    return debugger.current is not None and debugger.current.is_over and debugger.current.pid and debugger.run


@command(
    "look",
    "export [test|recording|diagram] [PATH]",
    key="E",
    applies=_has_ended,
    complete=lambda debugger, words, typing: () if words else _KINDS,
    asks=True,
    needs=Need.STATUS,
)
async def export(debugger: Debugger, text: str) -> Reply:
    """Keep this process's recording, or turn it into a test or a diagram."""
    source, (kind, name) = debugger.source, split_word(text)
    if source.file is None:
        raise Refused("the recording is not on this machine; run `agdbg export` where the program is")
    if not kind:
        chosen = await debugger.frontend.choose("Export", "", list(_KINDS.items()))
        if chosen is None:
            return Reply.of("nothing was written")
        kind = list(_KINDS)[chosen]
    if kind not in _KINDS:
        raise Refused(f"export takes {', '.join(_KINDS)}, not {kind}")
    path = Path(name).expanduser() if name else None
    if kind == "test" and not source.is_over:
        raise Refused("the program has not ended, so a replay of it would run dry; let it finish first")
    if kind == "test" and path is not None and path.suffix != ".py":
        raise Refused(f"PATH names the test, such as {path.with_name('test_run.py')}; its fixture goes beside it")
    try:
        made = Export(source.file, await load_side(str(source.file)), is_one_run=False)
        if kind == "diagram":
            files = made.diagram(path or Path(f"{made.stem}.mmd"))
        else:
            files = made.test(path) if kind == "test" else made.recording(path or Path(f"{made.stem}.jsonl"))
        said = list(made.write(files, replaces=False, how_to_replace=f"Name another: export {kind} PATH"))
    except BadInput as problem:
        raise Refused(str(problem)) from None
    return Reply.of("\n".join(said), list(map(str, files)))
