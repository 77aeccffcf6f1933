"""The program around the runs: switching between runs and processes, restarting, and its input."""

import anyio
import msgspec
from rich.text import Text

from agdbg.console.debugger import Debugger, Need
from agdbg.console.registry import Reply, command, split_word, whole_number
from agdbg.launch.folder import Launch
from agdbg.model.agents import task_of
from agdbg.model.entries import Run
from agdbg.sources.live import LiveSource
from agdbg.sources.source import Source
from agdbg.text import units
from agdbg.text.names import agent_name, cut, is_named_by_input
from agdbg.text.safe import styled, styled_lines
from agdbg.text.summaries import STATUS_MARKS, verdict_of_test
from agent_hook.errors import Refused
from agent_hook.protocol.commands import Restart
from agent_hook.storage.discovery import live_processes
from agent_hook.storage.replay_settings import Settings

_START_SECONDS = 60
_OUTPUT_LINES = 40
_LONGEST_TASK = 70
_LOOK_AGAIN_SECONDS = 0.05


def grouped_runs(source: Source) -> dict[str | None, list[Run]]:
    """By conversation thread or pytest test. A nested run stays with the run around it."""
    groups: dict[str | None, list[Run]] = {}
    for run in source.history.runs:
        names = [each.group for each in run.lineage() if each.group]
        groups.setdefault(names[-1] if names else None, []).append(run)
    return dict(sorted(groups.items(), key=lambda item: item[0] is not None))


def run_status(source: Source, run: Run) -> str:
    kinds = {hold.kind for hold in source.status.holds if hold.run == run.entry.seq}
    return "held" if "hold" in kinds else "idle" if kinds else source.status_of(run.entry)


def run_line(source: Source, run: Run) -> Text:
    status = run_status(source, run)
    mark = STATUS_MARKS.get("error" if status == "ok" and run.has_failed_test else status, "•")
    name, facts = agent_name(source.history, run.entry, 50), (f"  {run_facts(source, run)}", "dim")
    task = "" if is_named_by_input(source.history, run.entry) else task_of(source.history, run.entry)
    asked = f"  “{cut(task, (), _LONGEST_TASK)}”" if task else ""
    return styled(mark, f" {run.number} {name}", verdict_of_test(run), facts, (asked, "green"))


def run_facts(source: Source, run: Run) -> str:
    tokens = f" · {units.count(run.entry.tokens)} tok" if run.entry.tokens else ""
    took = f" · {units.duration(run.entry.worked(source.now))}" if source.history.is_timed else ""
    calls = units.plural(run.total("model_calls") + run.total("tool_calls"), "call")
    return f"{run_status(source, run)} · {calls}{tokens}{took}"


def process_facts(source: Source) -> str:
    header = source.history.header
    facts = [
        f"pid {source.pid}" * bool(source.pid),
        ("fork" if header.live_from else "replay") if header and header.replay_of else "",
        source.status.word if source.condition == "live" else source.condition,
    ]
    return " · ".join(filter(None, facts))


@command("look", "runs", needs=Need.HISTORY)
async def runs(debugger: Debugger, text: str) -> Reply:
    """List the processes and their runs, grouped by conversation thread or pytest test."""
    lines, data = [], []
    for source in debugger.sources:
        lines.append(styled((source.name, "bold"), (f"  {process_facts(source)}", "dim")))
        for group, members in grouped_runs(source).items():
            lines += [styled((f"  {group}", "blue"))] if group else []
            for run in members:
                status, star = run_status(source, run), "*" if run is debugger.run else " "
                lines.append(styled(f"  {star} ", run_line(source, run)))
                data.append({"pid": source.pid, "run": run.number, "name": run.name, "status": status, "group": group})
                data[-1] |= {"test": run.test_outcome.outcome} if run.test_outcome else {}
    return Reply(lines or [styled("no process is attached yet")], data)


@command(
    "look",
    "switch RUN|pid PID",
    complete=lambda each, *_: ["pid", *(str(run.number) for run in each.source.history.runs)],
    needs=Need.HISTORY,
)
async def switch(debugger: Debugger, text: str) -> Reply:
    """Follow one run, by number, name or thread, or go to another process."""
    word, rest = split_word(text)
    if word != "pid" or not rest:
        run = debugger.source.history.find_run(text)
        debugger.pin(debugger.source, run)
        return Reply.of(f"run {run.number} {run.name}", {"run": run.number})
    pid = whole_number(rest, "a pid")
    source = next((each for each in reversed(debugger.sources) if each.pid == pid), None)
    source = source or next((debugger.attach(each) for each in live_processes() if each.pid == pid), None)
    if source is None:
        raise Refused(f"no process with pid {pid} is listening")
    debugger.pin(source, None)
    await debugger.until(lambda: source.condition != "loading")
    return Reply.of(f"{source.name}, {process_facts(source)}", {"pid": pid})


def _launch(debugger: Debugger) -> Launch:
    if debugger.launch is None:
        raise Refused("agdbg did not start this program; start it with `agdbg run` for that")
    return debugger.launch


def has_keeper(debugger: Debugger) -> bool:
    return debugger.launch is not None and debugger.launch.has_keeper


def can_start_again(debugger: Debugger) -> bool:
    """Without a keeper, the program's own process does it, so that must still be there."""
    return has_keeper(debugger) or _first_process(debugger) is not None


def _first_process(debugger: Debugger) -> Source | None:
    folder = str(debugger.launch.folder) if debugger.launch else None
    own = [each for each in debugger.live_sources if folder and each.launch == folder and not each.status.cannot_hold]
    return min(own, key=lambda each: each.process.started if isinstance(each, LiveSource) else 0, default=None)


@command("move", "restart", applies=can_start_again, needs=Need.STATUS)
async def restart(debugger: Debugger, text: str) -> Reply:
    """Stop the program and run it again, with the breakpoints kept."""
    await start_again(debugger)
    return Reply.of("restarted")


async def start_again(debugger: Debugger, fork: Settings | None = None) -> None:
    launch, first = _launch(debugger), _first_process(debugger)
    starts, known = launch.progress().starts, len(launch.processes())
    own = [source for source in debugger.live_sources if source.launch == str(launch.folder)]
    if launch.has_keeper:
        launch.order("restart", msgspec.json.encode(fork).decode() if fork else "")
    elif first is None:
        raise Refused("without the screen, only a Python program that is still running can be started again")
    else:
        await first.request(Restart(msgspec.to_builtins(fork)))
    debugger.pinned_run = None
    debugger.released(None)
    for source in own:
        source.was_told_to_stop = True
    await debugger.until(lambda: all(source.is_over for source in own))
    await debugger.until(lambda: debugger.progress.starts > starts or not launch.has_keeper)
    if first is not None and not (launch.has_keeper and debugger.frontend.is_screen):
        await _follow_next_process(debugger, launch, known)


async def _follow_next_process(debugger: Debugger, launch: Launch, known: int) -> None:
    """The commands that follow are meant for it, even if it is over before a scan would have found it."""
    with anyio.move_on_after(_START_SECONDS):
        while len(launch.processes()) == known and debugger.progress.exit_code is None:
            await anyio.sleep(_LOOK_AGAIN_SECONDS)
    if not (started := launch.processes()[known:]):
        raise Refused("the program was stopped, but has not started again; its output may say why")
    debugger.switch_to(source := debugger.attach(started[0]))
    await debugger.until(lambda: source.condition != "loading")


@command("answer", "input [TEXT]", applies=has_keeper, needs=Need.STATUS)
async def input_(debugger: Debugger, text: str) -> Reply:
    """Type a line into the program's standard input."""
    launch = _launch(debugger)
    if launch.progress().exit_code is not None:
        raise Refused("the program has ended")
    launch.order("input", text)
    return Reply()


def _kept_launch(debugger: Debugger) -> Launch:
    if not has_keeper(debugger):
        raise Refused("that is for a program that was started by `agdbg run` with the screen, or by `agdbg mcp`")
    return _launch(debugger)


@command("look", "output [LINES]", applies=lambda debugger: False, needs=Need.STATUS)
async def output(debugger: Debugger, text: str) -> Reply:
    """Show the last lines that the program printed."""
    count = whole_number(text, "a count of lines") if text else _OUTPUT_LINES
    lines = Launch(_kept_launch(debugger).folder).new_output().splitlines()
    shown = lines[max(0, len(lines) - count) :]
    earlier = f"… {units.plural(len(lines) - len(shown), 'earlier line')}: output {len(lines)}"
    notes = [earlier] if len(shown) < len(lines) else [] if lines else ["the program has printed nothing"]
    return Reply(styled_lines("\n".join([*notes, *shown])), shown)


@command("move", "kill", applies=lambda debugger: False, needs=Need.STATUS)
async def kill(debugger: Debugger, text: str) -> Reply:
    """Stop the program, without running what is held."""
    launch = _kept_launch(debugger)
    own = [source for source in debugger.live_sources if source.launch == str(launch.folder)]
    for source in own:
        source.was_told_to_stop = True
    launch.order("stop")
    await debugger.until(lambda: not launch.is_running(debugger.progress) and all(each.is_over for each in own))
    debugger.released(None)
    return Reply.of("the program has been stopped")
