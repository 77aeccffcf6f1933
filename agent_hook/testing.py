"""Runs an agent in a test with no model and no tools: from a recording, or from scripted answers."""

import contextlib
import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NoReturn

from agent_hook.engine.calls import Answers
from agent_hook.engine.placing import end_implicit_runs
from agent_hook.engine.position import count_threads_anew
from agent_hook.errors import Refused
from agent_hook.process import fail_closed, switch
from agent_hook.replay import preflight, seal
from agent_hook.replay.divergences import Diverged, report
from agent_hook.replay.replayer import Replayer
from agent_hook.replay.scripted import ANY_NAME, Script
from agent_hook.replay.verdict import Notes
from agent_hook.storage.replay_settings import Settings, check_addresses, check_ignored, check_masks, split_run

__all__ = ["replay", "script"]


class _Failures:
    def __init__(self) -> None:
        self.first: str | None = None

    def fail(self, message: str) -> NoReturn:
        self.first = self.first or message
        raise Diverged(message)

    @contextlib.contextmanager
    def answering(self, answers: Answers, named_tools: Sequence[str] = ()) -> Iterator[None]:
        """Raises the first failure as an `AssertionError`, even if the agent caught it on its way out."""
        try:
            with switch.borrowed() as session:
                if problem := fail_closed.reason_not_to_replay(answers):
                    self.fail(problem)
                end_implicit_runs(session)
                earlier, session.answers = session.answers, answers
                own_tools, session.named_tools = session.named_tools, named_tools or session.named_tools
                try:
                    yield
                finally:
                    end_implicit_runs(session)
                    session.answers, session.named_tools = earlier, own_tools
        except BaseException as error:
            if self.first is None or isinstance(error, KeyboardInterrupt):
                raise
            raise AssertionError(self.first).with_traceback(error.__traceback__) from None
        if self.first is not None:
            raise AssertionError(self.first)


def _listed(given: str | Iterable[Any]) -> list[Any]:
    """A string is one item: letter by letter, `read*` would hold the glob `*`."""
    return [given] if isinstance(given, str) else list(given)


def _queue(given: object, name: str) -> Sequence[Any]:
    if not isinstance(given, list | tuple):
        raise TypeError(f"{name} must be a list of answers, not {type(given).__name__}; put a single one in [ ]")
    return given


def _queues(given: object, name: str) -> dict[str, Sequence[Any]]:
    if not isinstance(given, Mapping):
        raise TypeError(f"{name} must be a dict with a list of answers for each name, not {type(given).__name__}")
    return {key: _queue(queue, f"{name}[{key!r}]") for key, queue in given.items()}


@contextlib.contextmanager
def replay(
    recording: str | os.PathLike[str],
    *,
    ignore: str | Iterable[str] = (),
    live: str | Iterable[str] = (),
    allow: str | Iterable[str] = (),
    mask: str | Iterable[str] = (),
) -> Iterator[None]:
    """Answers the calls inside from `FILE` or `FILE#RUN`, and lets no connection open but those in `allow`.

    Raises `AssertionError` at the first divergence, and at the end if recorded calls are left over. What was and was
    not compared goes to stderr.
    """
    (file, run), failures, notes = split_run(os.fspath(recording)), _Failures(), Notes()
    settings = Settings(
        file=file, run=run, ignore=_listed(ignore), live_tools=_listed(live), allow=_listed(allow), mask=_listed(mask)
    )
    for name, check in (("ignore", check_ignored), ("allow", check_addresses), ("mask", check_masks)):
        try:
            check(getattr(settings, name))
        except Refused as refusal:
            raise ValueError(f"{name} {refusal}") from None
    replayer = Replayer(settings, notes, lambda divergence: failures.fail(report(divergence)))
    preflight.check(settings, replayer.recording, 'live="{}"')
    header = replayer.recording.header
    count_threads_anew()
    with failures.answering(replayer, header.named_tools if header else ()), seal.sealed(replayer, settings.allow):
        yield
    if left := replayer.unfinished():
        raise AssertionError(report(left))
    print(f"agdbg: {file} replayed with no divergence", *notes.lines(settings), sep="\n", file=sys.stderr)


@contextlib.contextmanager
def script(
    *,
    replies: Mapping[str, Sequence[Any]] | Sequence[Any] = (),
    results: Mapping[str, Sequence[Any]] | None = None,
    events: str | Iterable[str | tuple[str, Any]] = (),
    live: str | Iterable[str] = (),
) -> Iterator[Script]:
    """Answers model calls from `replies`, tools from `results` and waits from `events`, each in order.

    An exception in a queue, or its class, is raised.
    A queue that runs dry raises `AssertionError`, naming the pending call.
    """
    failures = _Failures()
    models = _queues(replies, "replies") if isinstance(replies, Mapping) else {ANY_NAME: _queue(replies, "replies")}
    queues = {"model": models, "tool": {} if results is None else _queues(results, "results")}
    answers = Script(queues, _listed(events), _listed(live), failures.fail)
    with failures.answering(answers):
        yield answers
