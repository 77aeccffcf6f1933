"""`start`, `threads`, `load`, and `fork` on a saved thread. And the same starts again, in a replay."""

import dataclasses
import itertools
import os
import secrets
import threading
from concurrent.futures import Future
from typing import Any, cast

from agent_hook.capture.scalars import safe_text
from agent_hook.capture.schemas import convert, json_schema, read_entered
from agent_hook.capture.walk import capture
from agent_hook.codec.describing import keep
from agent_hook.engine.calls import Host
from agent_hook.errors import Refused
from agent_hook.kit.starting import SavedThreads, Startable, Thread
from agent_hook.protocol.commands import (
    Ack,
    DescribeInput,
    Entered,
    ForkThread,
    ImportedCommand,
    ListThreads,
    LoadThread,
    StartRun,
)
from agent_hook.protocol.events import Found
from agent_hook.protocol.paths import suggest
from agent_hook.protocol.starting import START_NOTE, STORAGE_NOTE
from agent_hook.protocol.values import ABSENT, Json
from agent_hook.shield import say
from agent_hook.starter.runs import Runs, brief

_MOST_LISTED = 50


class Commands:
    def __init__(self, session: Host, startable: Startable, runs: Runs) -> None:
        self._session, self._startable, self._runs = session, startable, runs
        self._threads: dict[str, Thread] = {}
        self._current: Thread | None = None
        self._context: Json = ABSENT
        self._last_input: Json = None
        self._lock = threading.Lock()
        if session.answers is not None:
            runs.count(+1)  # For the recorded starts, between which nothing else is under way.

    def execute(self, command: ImportedCommand) -> Ack:
        """On a thread of the hook."""
        self._runs.is_serving.wait()
        if self._session.answers is not None and not self._session.answers.is_live:
            raise Refused("this is a replay, which starts only what was recorded; go on until it is live")
        with self._lock:
            match command:
                case DescribeInput():
                    return self._describe_input()
                case StartRun():
                    return self._start(command)
                case ListThreads():
                    return self._list(command.which)
                case LoadThread():
                    return self._load(command)
                case ForkThread():
                    return self._fork(command.step)

    # Starting.

    def _describe_input(self) -> Ack:
        going_on = self._thread_to_go_on()
        data = {
            "schema": self._startable.schema(),
            "last": self._last_input,
            "thread": going_on and going_on.id,
            "context": json_schema(self._startable.context) if self._lacks_context() else None,
        }
        return Ack(data=capture(data))

    def _start(self, command: StartRun) -> Ack:
        self._take_context(command.context)
        text, read = command.input.text, self._startable.read
        # An object that does not fit is a mistake, and is not the text of a message.
        typed, given = read_entered(
            text, lambda value: (value, read(value)), text_fits=not text.lstrip().startswith("{")
        )
        if command.thread is not None:
            thread = self._named_thread(command.thread)
        else:
            thread = (None if command.is_new else self._thread_to_go_on()) or self._new_thread(secrets.token_hex(4))
        is_new = thread.id not in self._threads and not thread.is_from_storage
        why = ""
        if is_new and self._current is not None and not (command.is_new or command.thread):
            why = f", because {self._current.id} has not finished"
        self._run(thread, typed, given)
        message, data = f"started {self._runs.name} with {brief(typed)}", {}
        if self._startable.has_turns:
            message += f", in a new thread {thread.id}{why}" if is_new else f", as the next turn of thread {thread.id}"
            data = {"thread": safe_text(thread.id), "is_new": is_new}
        return Ack(message=safe_text(message), data=data)

    def _run(self, thread: Thread, typed: Json, given: Any) -> Future[None]:
        """A replay notes its starts too, since its own recording can be replayed or forked."""
        context, is_new = None if self._context is ABSENT else self._context, thread.id not in self._threads
        if not thread.is_from_storage:
            note = {"input": keep(typed), "context": keep(context), "thread": keep(thread.id), "is_new": is_new}
            self._session.journal.write(Found(key=START_NOTE, data=note))
        self._last_input = typed
        self._make_current(thread)
        return thread.run(given, thread)

    def _new_thread(self, name: str) -> Thread:
        return Thread(name, self._runs.submit)

    def _make_current(self, thread: Thread) -> None:
        self._current = self._threads[thread.id] = thread
        thread.context = self._made_context()

    def _saved_status(self, name: str) -> str | None:
        saved = self._startable.threads.describe([name]) if self._startable.threads else []
        return saved[0].status if saved else None

    def _thread_to_go_on(self) -> Thread | None:
        thread = self._current
        if thread is None or thread.runs_under_way or not (self._startable.has_turns and thread.is_finished):
            return None
        return thread if self._saved_status(thread.id) in (None, "finished") else None

    def _named_thread(self, name: str) -> Thread:
        if not self._startable.has_turns:
            raise Refused(f"{self._runs.name} has no threads: each of its runs stands alone")
        thread, status = self._idle_thread(name), self._saved_status(name)
        if status == "waiting":
            raise Refused(f"thread {name} waits for an answer, which new input would throw away: `load` it and `send`")
        if status == "foreign":
            raise Refused(f"thread {name} was saved by another graph")
        thread.is_from_storage |= status is not None and name not in self._threads
        return thread

    def _idle_thread(self, name: str) -> Thread:
        thread = self._threads.get(name) or self._new_thread(name)
        if thread.runs_under_way:
            raise Refused(f"thread {name} has a run under way here; let it end, or `abort` it")
        return thread

    # The context.

    def _lacks_context(self) -> bool:
        try:
            self._made_context()
        except Refused:
            return True
        return False

    def _made_context(self) -> Any:
        return self._context_from(self._context)

    def _context_from(self, given: Json) -> Any:
        wanted = self._startable.context
        if wanted is None or given is None:
            return None
        try:
            return convert({} if given is ABSENT else given, wanted, ("context",))
        except Refused as refusal:
            if given is not ABSENT:
                raise
            name = getattr(wanted, "__name__", wanted)
            raise Refused(
                f"{self._runs.name} needs a {name} beside its input: put `--context JSON` first, or `--context null` "
                f"to run without ({refusal})"
            ) from None

    def _take_context(self, entered: Entered | None) -> None:
        """It is kept for later runs."""
        if entered is not None and self._startable.context is None:
            raise Refused(f"{self._runs.name} takes no context")
        if entered is not None:
            self._context = read_entered(entered.text, lambda value: (value, self._context_from(value)))[0]
        self._made_context()

    # Saved threads.

    def _saved(self) -> SavedThreads:
        if self._startable.threads is None:
            raise Refused(f"{self._runs.name} saves no threads; only a LangGraph graph does. `runs` lists its runs")
        return self._startable.threads

    def _list(self, which: str) -> Ack:
        saved = self._saved()
        ids = saved.ids()
        read = ids if which else ids[:_MOST_LISTED]
        threads = [each for each in saved.describe(read) if which != "waiting" or each.status == "waiting"]
        for each in threads:
            if each.id in self._threads and self._threads[each.id].runs_under_way:
                each.status = "running"
        rows = [{key: safe_text(text) for key, text in dataclasses.asdict(each).items()} for each in threads]
        return Ack(data={"place": safe_text(saved.place), "threads": rows, "older": len(ids) - len(read)})

    def _load(self, command: LoadThread) -> Ack:
        saved, name = self._saved(), command.thread
        thread, found = self._idle_thread(name), saved.describe([name])
        if not found:
            raise Refused(f"there is no thread {name} in {saved.place}{suggest(name, saved.ids())}")
        if command.context is not None or found[0].status not in ("finished", "foreign"):
            self._take_context(command.context)
        thread.is_from_storage = thread.is_finished = True
        self._current = self._threads[name] = thread
        thread.context = None if self._lacks_context() else self._made_context()
        self._session.journal.write(Found(key=STORAGE_NOTE, data={"runs": False}))
        run = saved.load(thread)
        message = f"loaded thread {name}: {found[0].status}, saved {found[0].saved}"
        warning = safe_text(found[0].detail) if found[0].status == "foreign" else None
        return Ack(message=safe_text(message), warning=warning, data={"run": run, "status": found[0].status})

    def _fork(self, step: int) -> Ack:
        def new_thread(original: str) -> Thread:
            names = (f"{original}-fork{number}" for number in itertools.count(1))
            return self._new_thread(next(name for name in names if name not in self._threads))

        self._made_context()
        thread = self._saved().copy(step, new_thread)
        thread.is_from_storage = True
        self._make_current(thread)
        with self._session.gate.changing() as control:
            control.paused = True
        thread.run(None, thread)
        message = (
            f"forked onto {thread.id}, a copy in memory, which holds before that step. The saved thread stays as it "
            "is, but models and tools really run"
        )
        return Ack(message=safe_text(message), data={"thread": safe_text(thread.id)})

    # A replay.

    def replay(self) -> None:
        """On a thread of its own. The process then ends as a replayed program does, unless the user has gone live."""
        from agent_hook.replay.replayer import Replayer
        from agent_hook.replay.starts import recorded_starts

        replayer = cast(Replayer, self._session.answers)
        self._runs.is_serving.wait()
        try:
            for start in recorded_starts(replayer.recording, replayer.settings):
                if replayer.is_live:
                    break
                self._context = start.context
                thread = self._threads.get(start.thread) or self._new_thread(start.thread)
                self._run(thread, start.input, self._startable.read(start.input)).result()
        except Refused as refusal:
            say(f"the recorded start cannot be repeated: {refusal}")
            self._session.was_stopped = True
            self._session.close()
            os._exit(2)
        if replayer.is_live or replayer.settings.live_from is not None:
            self._runs.count(-1)
        else:
            self._runs.stop()
