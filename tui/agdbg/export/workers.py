"""The recordings of a program's worker processes, which a replay looks for beside the program's own."""

from collections.abc import Iterable
from pathlib import Path

from agdbg.errors import BadInput
from agent_hook.errors import Refused
from agent_hook.protocol.events import Header
from agent_hook.replay.family import children_of, relatives, siblings_of
from agent_hook.replay.recording import Recording
from agent_hook.storage.recording_files import RecordingFiles


def worker_files(source: Path, header: Header, target: Path | None) -> dict[Path | None, Iterable[bytes]]:
    """What to write beside `target`, the exported `source`."""
    if target is None or not any(relatives(source, header.lineage)):
        return {}
    try:
        recording = Recording(source)
        workers = children_of(recording) or siblings_of(recording)
    except Refused as refusal:
        raise BadInput(f"{refusal}. To export one run without the recordings of other processes: FILE#RUN") from None
    return {
        target.with_suffix(f".worker-{number}.jsonl"): [data for data, _ in RecordingFiles(each.file).joined()]
        for number, each in enumerate(workers, 1)
    }
