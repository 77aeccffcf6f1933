"""The copy of a checkpointer. A thread is read in when it is first used, as it was when the recording began."""

import contextlib
from collections import Counter
from collections.abc import AsyncIterator, Iterator, Sequence
from datetime import datetime
from typing import Any

from langgraph.checkpoint.memory import InMemorySaver

from agent_hook import kit
from agent_hook.adapters.langgraph.seams import CONFIGURABLE, INTERRUPT, NAMESPACE, RESUME
from agent_hook.adapters.langgraph.storage.copies import Copy, Reading, follow, follow_async, key_of
from agent_hook.adapters.langgraph.storage.databases import is_in_memory
from agent_hook.kit.recorded import Beginning, Found, note
from agent_hook.kit.values import Json, keep, restore

_STOPPED = (INTERRUPT, "__error__")


def note_read(real: Any, config: Any, saved: Any) -> None:
    """A resume adds writes to the checkpoint that it starts from, so those that were there already are listed."""
    checkpoint_id = saved.checkpoint["id"] if saved else None

    def describe() -> Json:
        writes = [[task, channel, _describe_write(channel, value)] for task, channel, value in _writes_of(saved)]
        return {"checkpoint": checkpoint_id, "writes": writes}

    if saved or not config[CONFIGURABLE].get(NAMESPACE):
        note(key_of(real, str(config[CONFIGURABLE].get("thread_id"))), describe, str(checkpoint_id))


def _writes_of(saved: Any) -> list[tuple[str, str, Any]]:
    return list(saved.pending_writes or ()) if saved else []


def _describe_write(channel: str, value: Any) -> Json:
    """A task's later question replaces its earlier one, and its later answers join the same list."""
    if channel == INTERRUPT:
        return keep(value)
    return len(value) if channel == RESUME and isinstance(value, list) else None


class SaverCopy(InMemorySaver, Copy):
    methods = (
        "get_tuple", "list", "put", "put_writes", "delete_thread", "delete_for_runs", "copy_thread", "prune",
        "get_transcript", "get_delta_channel_history",
    )  # fmt: skip

    def __init__(self, real: Any, beginning: Beginning) -> None:
        InMemorySaver.__init__(self, serde=real.serde)
        Copy.__init__(self, real, beginning)
        self._loaded: set[str] = set()

    def method(self, real: Any, name: str) -> Any:
        own = getattr(self, name.removeprefix("a"))

        def finish(args: Any, kwargs: Any) -> Reading:
            given = args[0] if args else kwargs.get("config", kwargs.get("thread_id"))
            if name.endswith("delete_thread"):
                self._loaded.add(str(given))
            elif given is None or isinstance(given, dict):
                yield from self._load(real, given)
            args, kwargs = [*map(_with_text_id, args[:1]), *args[1:]], dict(kwargs)
            kwargs |= {"config": _with_text_id(kwargs["config"])} if "config" in kwargs else {}
            with self.lock:
                self.serde = real.serde
                result = own(*args, **kwargs)
                return [*result] if isinstance(result, Iterator) else result

        def call(*args: Any, **kwargs: Any) -> Any:
            result = follow(real, finish(args, kwargs))
            return iter(result) if name == "list" else result

        async def call_async(*args: Any, **kwargs: Any) -> Any:
            return await follow_async(real, finish(args, kwargs))

        async def list_async(*args: Any, **kwargs: Any) -> AsyncIterator[Any]:
            for each in await call_async(*args, **kwargs):
                yield each

        chosen: Any = list_async if name == "alist" else call_async if name.startswith("a") else call
        chosen.__wrapped__ = own  # LangGraph reads the signature of `put_writes`.
        return chosen

    def _load(self, real: Any, config: Any) -> Reading:
        if config is None:
            everything = yield "list", {"config": None}
            threads = [each.config[CONFIGURABLE]["thread_id"] for each in everything]
        else:
            threads = [config[CONFIGURABLE]["thread_id"]]
        for thread in threads:
            if str(thread) not in self._loaded:
                yield from self._load_thread(real, thread)

    def _load_thread(self, real: Any, thread: Any) -> Reading:
        notes = self.notes_on(str(thread))
        was_empty = notes and notes[0].data["checkpoint"] is None
        history = [] if was_empty else (yield "list", {"config": {CONFIGURABLE: {"thread_id": thread}}})
        history = sorted(history, key=lambda saved: saved.checkpoint["id"])
        if notes:
            history = _as_noted(history, notes)
        elif not is_in_memory(real):
            history = _as_of(history, self.beginning.time)
        yield from self.take_in(real, thread, history)

    def take_in(self, real: Any, thread: Any, history: Sequence[Any]) -> Reading:
        """Makes these checkpoints, oldest first, the whole of that thread."""
        transcripts = {}
        for saved in history:
            for value in saved.checkpoint["channel_values"].values():
                if type(value).__name__ == "_TranscriptRef":
                    key = str(thread), saved.config[CONFIGURABLE][NAMESPACE], value.transcript_id
                    transcripts[key] = {"config": saved.config, "ref": value}
        entries = {}
        for key, arguments in transcripts.items():
            entries[key] = (yield "get_transcript", arguments).entries
        with self.lock:
            if str(thread) in self._loaded:
                return
            self.serde = real.serde
            for saved in history:
                self._add(str(thread), saved)
            for key, listed in entries.items():
                self.transcripts[key] = None
                self.transcript_entries[key] = {
                    each.seq: (each.message_id, self.serde.dumps_typed(each.value)) for each in listed
                }
            self._loaded.add(str(thread))

    def _add(self, thread: str, saved: Any) -> None:
        checkpoint, namespace = saved.checkpoint, saved.config[CONFIGURABLE][NAMESPACE]
        parent = saved.parent_config and saved.parent_config[CONFIGURABLE]["checkpoint_id"]
        place = {"thread_id": thread, NAMESPACE: namespace, "checkpoint_id": parent}
        # The values are stored apart, because `put` accepts a transcript only as it grows.
        config = self.put({CONFIGURABLE: place}, checkpoint | {"channel_values": {}}, saved.metadata, {})
        for channel, version in checkpoint["channel_versions"].items():
            if channel in checkpoint["channel_values"]:
                value = checkpoint["channel_values"][channel]
                self.blobs[thread, namespace, channel, version] = self.serde.dumps_typed(value)
        by_task: dict[str, Any] = {}
        for task, channel, value in _writes_of(saved):
            by_task.setdefault(task, []).append((channel, value))
        for position, (task, writes) in enumerate(by_task.items()):
            self.put_writes(config, writes, task, f"{position:06}")  # Writes are read back in the order of their paths.


def _with_text_id(given: Any) -> Any:
    """Databases store a thread's id as text, so that `7` and `"7"` are one thread."""
    if not isinstance(given, dict):
        return given if given is None or isinstance(given, list | tuple) else str(given)
    return {**given, CONFIGURABLE: {**given[CONFIGURABLE], "thread_id": str(given[CONFIGURABLE]["thread_id"])}}


def _time_of(saved: Any) -> float:
    return datetime.fromisoformat(saved.checkpoint["ts"]).timestamp()


def _as_noted(history: list[Any], notes: list[Found]) -> list[Any]:
    first = notes[0].data["checkpoint"]
    if all(saved.checkpoint["id"] != first for saved in history):  # The thread was made anew, such as by a test.
        return history
    writes = {each.data["checkpoint"]: each.data["writes"] for each in reversed(notes)}
    kept = [saved for saved in history if saved.checkpoint["id"] <= first or _time_of(saved) < notes[0].time]
    return [
        saved._replace(pending_writes=_noted_writes(saved, writes[saved.checkpoint["id"]]))
        if saved.checkpoint["id"] in writes
        else saved
        for saved in kept
    ]


def _noted_writes(saved: Any, noted: list[Json]) -> list[tuple[str, str, Any]]:
    left = Counter((task, channel) for task, channel, _ in noted)
    details = {(task, channel): detail for task, channel, detail in noted}
    writes = []
    for task, channel, value in _writes_of(saved):
        if left[task, channel]:
            left[task, channel] -= 1
            detail = details[task, channel]
            if channel == INTERRUPT:
                with contextlib.suppress(kit.Refused):  # The question was not recorded whole, so the saved one stays.
                    value = restore(detail, "interrupt")
            elif detail is not None and isinstance(value, list):
                value = value[:detail]
            writes.append((task, channel, value))
    return writes


def _as_of(history: list[Any], time: float) -> list[Any]:
    """Without a note, a thread starts at its last checkpoint before `time`, with its questions still unanswered."""
    kept = [saved for saved in history if _time_of(saved) < time]
    last = {saved.config[CONFIGURABLE][NAMESPACE]: saved for saved in kept}
    return [_unanswered(saved) if saved is last[saved.config[CONFIGURABLE][NAMESPACE]] else saved for saved in kept]


def _unanswered(saved: Any) -> Any:
    stopped = {task for task, channel, _ in _writes_of(saved) if channel in _STOPPED}
    writes = [
        (task, channel, value)
        for task, channel, value in _writes_of(saved)
        if channel in _STOPPED or (stopped and task not in stopped and channel != RESUME)
    ]
    return saved._replace(pending_writes=writes)
