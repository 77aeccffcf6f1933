"""`agdbg check`: the findings of recordings and traces, for a person or for CI."""

import sys

import anyio
import click

from agdbg.cli import completion
from agdbg.cli.exec_ import Terminal, load
from agdbg.cli.names import file_named
from agdbg.cli.output import print_error, print_json, print_line
from agdbg.console.debugger import Debugger
from agdbg.console.findings import finding_data, finding_lines
from agdbg.errors import BadInput
from agdbg.model.entries import Run
from agdbg.model.payloads import Payload
from agdbg.sources.targets import open_file
from agdbg.text.safe import styled
from agdbg.text.usage import run_summary
from agent_hook.findings.codes import ADVICE
from agent_hook.findings.observed import Finding
from agent_hook.storage.discovery import live_processes


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True, shell_complete=completion.files)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object for each run.")
@click.option(
    "--skip", multiple=True, type=click.Choice(list(ADVICE)), metavar="CODE", help="Leave this finding out. Repeatable."
)
def check(files: tuple[str, ...], as_json: bool, skip: tuple[str, ...]) -> None:
    """Report the findings of each run: loops, stalls, bad arguments and more.

    FILE is a recording or another tool's trace, FILE#RUN, `last` or a program's name. Exits with 1 if a finding is a
    warning or worse, and with 2 if a file cannot be read whole.

    \b
    Examples:
      agdbg check last
      agdbg check runs/*.json --skip context-jump
      agdbg check --json trace.jsonl#2
    """
    worst = 0
    for file in files:
        try:
            worst = max(worst, anyio.run(_check, file_named(file), as_json, skip))
        except BadInput as problem:
            print_error(problem)
            worst = 2
    sys.exit(worst)


async def _check(file: str, as_json: bool, skip: tuple[str, ...]) -> int:
    target, debugger = open_file(file), Debugger(Terminal())
    debugger.add(target.source, detects_at_once=True)
    async with debugger.running():
        await load(debugger, target)
    history = target.source.history
    pid = target.source.pid
    if pid and not history.exited and all(each.pid != pid for each in live_processes()):
        history.note_death()
    # A nested run is part of the result of the run around it.
    results: dict[Run, list[Finding]] = {
        run: [] for run in history.runs if run is debugger.pinned_run or not (debugger.pinned_run or run.parent)
    }
    for entry, finding in history.findings.items():
        for run in entry.run.lineage() if entry.run else ():
            if run in results and finding.code not in skip:
                results[run].append(finding)
    name = file.removesuffix(f"#{target.run}")
    for run, findings in results.items():
        if as_json:
            counts = {key: run.total(key) for key in ("tool_calls", "model_calls")}
            print_json(
                {
                    "file": name,
                    "run": run.number,
                    "name": run.name,
                    **counts,
                    "findings": list(map(finding_data, findings)),
                }
            )
        else:
            print_line(styled((f"{name}#{run.number}", "bold"), f" {run.name}: ", (run_summary(history, run), "dim")))
            for line in (line for finding in findings for line in finding_lines(finding)):
                print_line(line)
    for entry in history.entries if not pid else ():  # A reader logs what belongs to a run, but is in a missing file.
        if entry.kind == "log" and (log := Payload(history, entry).first).logger == "agdbg":
            print_error(f"{name}: {log.message}")
    faults = [entry for entry in history.top_level if entry.kind == "fault"]
    if faults and not target.source.pid:  # No process wrote a foreign trace, so these are its reader's.
        raise BadInput(f"{name}: {'; '.join(entry.name for entry in faults)}")
    if unread := [entry.name for entry in faults if entry.offset < 0 or Payload(history, entry).first.is_gap]:
        raise BadInput(f"{name}: {unread[0]}")
    if history.crash and not history.runs and "failed-run" not in skip:
        print_error(f"{name}: failed-run: the program {history.crash} before any run")
        return 1
    return int(any(finding.severity != "note" for findings in results.values() for finding in findings))
