"""What the user started by hand in a recording of `agdbg run FILE.py:OBJECT`, which a replay must start again."""

import itertools
from dataclasses import dataclass

from agent_hook.codec.reviving import restore
from agent_hook.errors import Refused
from agent_hook.protocol.starting import START_NOTE, STORAGE_NOTE
from agent_hook.protocol.values import Json
from agent_hook.replay.recording import Recording
from agent_hook.storage.replay_settings import Settings


@dataclass
class RecordedStart:
    input: Json
    context: Json
    thread: str


def recorded_starts(recording: Recording, settings: Settings) -> list[RecordedStart]:
    """Those of the runs that are to be replayed. Raises `Refused`."""
    cannot = f"{recording.top.name} cannot be replayed"
    notes = [each for each in recording.found if each.key == START_NOTE]
    loads = [each.data["runs"] for each in recording.found if each.key == STORAGE_NOTE]
    if loads and (not notes or not recording.top.children or (any(loads) and not (settings.run or settings.live_from))):
        raise Refused(
            f"{cannot}: it goes on from a saved thread, which is not in the recording. `load` that thread and `fork` "
            "at one of its steps, or name a run that began here as FILE#RUN"
        )
    if not notes:
        raise Refused(f"{cannot} on an object: nothing in it was started with `start`")
    starts: list[RecordedStart] = []
    for note, following in itertools.zip_longest(notes, notes[1:]):
        runs = (run for run in recording.top.children if note.seq < run.seq)
        is_chosen = settings.run is None or any(following is None or run.seq < following.seq for run in runs)
        if not is_chosen or note.seq > (settings.live_from or note.seq):
            continue
        try:
            values = [restore(recording.resolve(note.data[key]), key) for key in ("input", "context", "thread")]
        except Refused as refusal:
            raise Refused(f"{cannot}: a start's {refusal}") from None
        start = RecordedStart(*values)
        if not note.data["is_new"] and all(each.thread != start.thread for each in starts):
            raise Refused(f"{cannot} from that run alone: it is a later turn of its thread. Replay the whole file")
        starts.append(start)
    return starts
