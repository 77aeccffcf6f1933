"""The list of processes and runs behind `r`, which is also the picker of `agdbg attach`."""

import functools
from collections.abc import Callable

from rich.text import Text

from agdbg.console.debugger import Debugger
from agdbg.console.program import grouped_runs, process_facts, run_line
from agdbg.text.safe import styled
from agdbg.ui.dialogs import ChoiceDialog
from agent_hook.storage.discovery import Announcement, live_processes

_MOST_RUNS_IN_A_GROUP = 300


def run_picker(debugger: Debugger) -> tuple[ChoiceDialog, list[Callable[[], object] | None]]:
    """The dialog, and what choosing each of its rows does."""
    rows: list[tuple[Text, Callable[[], object] | None]] = []
    start = 0
    for source in debugger.sources:
        heading = styled((source.name, "bold"), (f"  {process_facts(source)}", "dim"))
        rows.append((heading, functools.partial(debugger.pin, source, None)))
        for group, runs in list(grouped_runs(source).items())[-_MOST_RUNS_IN_A_GROUP:]:
            rows += [(styled(f"  {group}"), None)] if group else []
            for run in runs[-_MOST_RUNS_IN_A_GROUP:]:
                start = len(rows) if run is debugger.run else start
                indent = "  " * (len(list(run.lineage())) + bool(group))
                line = styled(indent, run_line(source, run))
                rows.append((line, functools.partial(debugger.pin, source, run)))

    def attach(process: Announcement) -> None:
        debugger.pin(debugger.attach(process), None)

    attached = {source.pid for source in debugger.live_sources}
    for process in live_processes():
        if process.pid not in attached:
            line = styled((process.name, "bold"), (f"  pid {process.pid} · not attached", "dim"))
            rows.append((line, functools.partial(attach, process)))
    headings = [index for index, (_, choose) in enumerate(rows) if choose is None]
    dialog = ChoiceDialog("Processes and runs", [line for line, _ in rows], headings=headings, start=start)
    dialog.add_class("one-line-rows")
    return dialog, [choose for _, choose in rows]
