"""`agdbg log`: a trace to grep or paste."""

import sys
from collections.abc import Callable

import anyio
import click
from msgspec import to_builtins

from agdbg.cli import completion
from agdbg.cli.exec_ import Terminal, load
from agdbg.cli.names import target_named
from agdbg.cli.output import print_json, print_line
from agdbg.console.debugger import Debugger
from agdbg.console.findings import finding_data
from agdbg.console.search import entry_test
from agdbg.errors import BadInput
from agdbg.model.entries import CALL_KINDS, Entry
from agdbg.model.history import Derived
from agdbg.sources.targets import Target
from agdbg.text.abridged import Abridger
from agdbg.text.safe import styled
from agdbg.text.trace import trace_lines
from agent_hook.errors import Refused
from agent_hook.protocol.events import End, Event, Snapshot


@click.command()
@click.argument("target", required=False, shell_complete=completion.targets)
@click.option("-f", "--follow", is_flag=True, help="Go on printing until the process ends.")
@click.option("--diffs", is_flag=True, help="Also print each change of the state.")
@click.option("--filter", "expression", metavar="EXPR", help="Only the entries for which EXPR is true.")
@click.option("--json", "as_json", is_flag=True, help="Print the events as JSON Lines.")
@click.option("--full", is_flag=True, help="With --json: print a large value whole, and not as its change.")
def log(target: str | None, follow: bool, diffs: bool, expression: str | None, as_json: bool, full: bool) -> None:
    """Print an indented trace of a live process or a recording.

    TARGET is a pid, a program's name, a ws:// address, a file, FILE#RUN or `last`; by default the one live process.

    \b
    Examples:
      agdbg log last
      agdbg log --follow --diffs
      agdbg log run.jsonl#2 --filter 'kind == "tool" and status == "error"'
    """
    if full and not as_json:
        raise click.UsageError("--full goes with --json")
    found = target_named(target)
    overruns: set[str] = set()
    try:
        keep = entry_test(found.source, expression, overruns) if expression else None
    except Refused as refusal:
        raise BadInput(f"--filter: {refusal}") from None
    anyio.run(_print_trace, found, _Printer(found, keep, diffs, as_json, full), follow)
    if overruns:
        raise BadInput(f"--filter: {overruns.pop()}, so entries may be missing")


class _Printer:
    def __init__(
        self, target: Target, keep: Callable[[Entry], bool] | None, diffs: bool, as_json: bool, full: bool
    ) -> None:
        self._history = target.source.history
        self._run = target.run
        self._keep = keep
        self._diffs = diffs
        self._as_json = as_json
        self._abridger = None if full else Abridger()
        self._undecided: dict[Entry, Event] = {}
        self.pending: list[tuple[Event, Entry | None]] = []

    def flush(self) -> None:
        pending, self.pending = self.pending, []
        for event, entry in pending:
            if self._run is None or (entry and entry.run and self._is_wanted_run(entry)):
                self._filter(event, entry)
        sys.stdout.flush()

    def _is_wanted_run(self, entry: Entry) -> bool:
        runs = entry.run.lineage() if entry.run else ()
        return any(self._run in (str(run.number), run.name, run.thread_id) for run in runs)

    def _filter(self, event: Event, entry: Entry | None) -> None:
        if self._keep is None:
            self._print(event, entry)
        elif entry is not None and self._keep(entry):
            if start := self._undecided.pop(entry, None):
                self._print(start, entry)
            self._print(event, entry)
        elif entry is not None and entry.seq == event.seq and entry.kind in CALL_KINDS:
            self._undecided[entry] = event  # Its result or error may yet match.
        elif entry is not None and isinstance(event, End):
            self._undecided.pop(entry, None)

    def _print(self, event: Event, entry: Entry | None) -> None:
        if not self._as_json:
            for text in trace_lines(self._history, event, entry, diffs=self._diffs):
                print_line(text)
        elif isinstance(event, Derived):
            if finding := self._history.findings.get(entry) if entry else None:
                print_json({"type": "finding", **finding_data(finding)})
        elif self._diffs or not isinstance(event, Snapshot):
            about = {"kind": entry.kind, "name": entry.name} if entry and isinstance(event, End) else {}
            line = self._history.store.resolve(to_builtins(event)) | about
            print_json(self._abridger.abridged(line, entry) if self._abridger else line)


async def _print_trace(target: Target, printer: _Printer, follow: bool) -> None:
    debugger, source = Debugger(Terminal()), target.source
    source.history.listeners.append(lambda event, entry: printer.pending.append((event, entry)))
    debugger.add(source, detects_at_once=True)
    async with debugger.running():
        # Printing as it loads keeps memory flat, and shows the start of a long recording at once.
        while source.condition == "loading" or (follow and not source.is_over):
            printer.flush()
            await anyio.sleep(0.02)
        printer.flush()
        await load(debugger, target)
    if source.condition == "died":
        print_line(styled(("the process died", "red")), stderr=True)
    if not source.history.entries:
        print_line(styled("nothing was recorded: agdbg saw no run, model call, tool call or step"), stderr=True)
