"""The files that an export makes of a recording, for `agdbg export` and the console's `export` alike."""

import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from agdbg.errors import BadInput
from agdbg.export import pytest_file
from agdbg.export.mermaid import mermaid_lines
from agdbg.export.recording import lines_of
from agdbg.export.workers import worker_files
from agdbg.model.alignment import Side
from agent_hook.errors import Refused
from agent_hook.protocol.starting import imported_by
from agent_hook.protocol.values import REDACTED
from agent_hook.replay import preflight
from agent_hook.replay.recording import Recording
from agent_hook.storage.home import home
from agent_hook.storage.recording_files import AUTOMATIC_NAME
from agent_hook.storage.replay_settings import Settings

Files: TypeAlias = dict[Path | None, Iterable[bytes]]
"""None is the standard output."""


class Export:
    def __init__(self, source: Path, side: Side, *, is_one_run: bool) -> None:
        if not side.runs or side.history.header is None:
            raise BadInput(f"{source} holds no run")
        self._source, self._side, self._header = source, side, side.history.header
        self._is_one_run = is_one_run
        self._notes: list[str] = []
        self.stem = pytest_file.identifier(side.runs[0].name if is_one_run else self._header.name.removesuffix(".py"))

    def recording(self, output: Path | None) -> Files:
        lines = list(lines_of(self._side.history, self._side.runs[0] if self._is_one_run else None))
        return {output: lines, **({} if self._is_one_run else worker_files(self._source, self._header, output))}

    def diagram(self, output: Path | None) -> Files:
        chosen = self._side.runs
        drawn = [
            run for run in self._side.history.runs if run.trail.nodes and not set(run.lineage()).isdisjoint(chosen)
        ]
        if not drawn:
            raise BadInput(f"{self._source} has no states or calls to draw")
        outermost = next((run for run in reversed(drawn) if run in chosen), drawn[-1])
        return {output: [f"{line}\n".encode() for line in mermaid_lines(outermost.trail)]}

    def test(self, output: Path | None, command: Sequence[str] = (), **replaying: Any) -> Files:
        """`replaying` are fields of a replay's settings."""
        header = self._header
        if not header.pid:
            raise BadInput(f"{self._source} is another tool's trace, and only agdbg's own recordings can be replayed")
        if not command and (self._is_one_run or REDACTED in "".join(header.argv)):
            raise BadInput("name the command that makes this run again: agdbg export FILE --pytest -- COMMAND")
        settings = Settings(file=str(self._source), **replaying)
        try:
            recording = Recording(self._source, str(self._side.runs[0].number) if self._is_one_run else None)
            preflight.check(settings, recording)
        except Refused as refusal:
            raise BadInput(str(refusal)) from None
        if not command and (reason := _why_command_fails(recording)):
            raise BadInput(
                f"{reason}; name one that makes this run again, such as a script that calls your agent once: "
                "agdbg export FILE --pytest -- COMMAND"
            )
        folder = Path.cwd() if command else Path(header.cwd)
        if not folder.is_dir():
            raise BadInput(f"it was recorded in {folder}, which is not here; name the command to run, after --")
        test = output or Path(f"test_{self.stem}.py")
        fixture = test.with_suffix(".jsonl")
        really_runs = [*preflight.what_really_runs(settings, recording)]
        others = "No model and no other tool runs" if settings.live_tools else "No model and no tool runs"
        really_runs.append(f"{others}: their recorded answers stand in for them. The rest of your code really runs.")
        self._notes += really_runs
        text = pytest_file.test_source(test, fixture, command or header.argv, folder, settings, really_runs)
        return {test: [text.encode()], **self.recording(fixture)}

    def write(self, files: Files, *, replaces: bool, how_to_replace: str) -> Iterator[str]:
        """Yields what to tell the user. Nothing is written unless everything may be."""
        paths = [path for path in files if path is not None]
        if same := [path for path in paths if path.exists() and path.samefile(self._source)]:
            raise BadInput(f"{same[0]} is the recording that is being exported; name another file")
        if automatic := [path for path in paths if _would_be_pruned(path)]:
            raise BadInput(f"{automatic[0]} is named like an automatic recording, so the disk cap could remove it")
        if existing := [str(path) for path in paths if path.exists() and not replaces]:
            raise BadInput(f"{' and '.join(existing)}: already there. {how_to_replace}")
        for path in paths:
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                _write_whole(path, b"".join(files[path]))
            except OSError as error:
                raise BadInput(f"cannot write {path}: {error.strerror}") from None
            yield f"wrote {path}"
        yield from self._notes


def _why_command_fails(recording: Recording) -> str | None:
    words = recording.header.argv if recording.header else []
    if "--multiprocessing-fork" in words or any("multiprocessing.forkserver" in word for word in words):
        return "this is a worker process of a server or a pool, whose own command cannot be run"
    if words[1:] in ([], ["-"]) or "ipykernel_launcher" in words:
        return "this program was typed in, so there is no command for it"
    if imported_by(words):  # Its replay ends after the last recorded start.
        return None
    if recording.exit is None or recording.exit.signal or recording.exit.error == "KeyboardInterrupt":
        return "this program did not end by itself, so its command would never end in a test"
    return None


def _write_whole(path: Path, data: bytes) -> None:
    """What is there stays until the new file is complete."""
    if path.exists() and not path.is_file():  # Such as a pipe.
        path.write_bytes(data)
        return
    real = path.resolve()
    draft = real.with_name(f".{real.name}.{os.getpid()}")
    try:
        if real.exists():
            draft.touch(0o600)
            shutil.copymode(real, draft)
        draft.write_bytes(data)
        draft.replace(real)
    finally:
        draft.unlink(missing_ok=True)


def _would_be_pruned(path: Path) -> bool:
    real = path.resolve()
    return real.parent == (home() / "recordings").resolve() and AUTOMATIC_NAME.fullmatch(real.name) is not None
