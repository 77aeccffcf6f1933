"""Before and after a replay: what will really run, and whether it matched."""

import contextlib
import signal
import subprocess
from pathlib import Path

from agdbg.launch.folder import Launch
from agdbg.text.units import plural
from agent_hook.errors import Refused
from agent_hook.replay.divergences import report
from agent_hook.replay.family import Pool, children_of, read_claims, siblings_of
from agent_hook.replay.matching import left_over
from agent_hook.replay.recorded import Recorded
from agent_hook.replay.recording import Recording
from agent_hook.replay.verdict import take_notes
from agent_hook.storage.replay_settings import Outcome, Settings, read_outcomes, read_settings

_POLL_SECONDS = 0.2
_GRACE_SECONDS = 2.0


def fork_point(recording: Recording, seq: int) -> int:
    """The call, `enter` or wait that began at `seq`."""
    node = recording.by_seq.get(seq)
    if node is None or node.kind == "run" or node not in set(recording.top.descendants()):
        raise Refused(f"no step, call or wait of this recording begins at {seq}; `agdbg log` shows their numbers")
    return node.seq


def placeholder_keys(settings: Settings) -> dict[str, str]:
    """Clients refuse to start without a key. Where anything is live, these would hide the keys in a `.env` file."""
    if settings.live_tools or settings.live_model or settings.live_from is not None:
        return {}
    return dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY"), "not-needed-in-a-replay")


def _wait(program: subprocess.Popen[bytes], launch: Launch) -> int:
    """Its exit code. A pool would wait for ever for a worker that the replay has stopped, so it is ended too."""
    while not any(outcome.is_worker for outcome in read_outcomes(launch.folder)):
        with contextlib.suppress(subprocess.TimeoutExpired):
            return program.wait(_POLL_SECONDS)
    for end in (program.terminate, program.kill):
        with contextlib.suppress(subprocess.TimeoutExpired):
            return program.wait(_GRACE_SECONDS)
        end()
    return program.wait()


def _workers_outcome(launch: Launch, recording: Recording, children: list[Recording]) -> Outcome | None:
    """From the tasks that they took, since a pool ends its workers before they can say."""
    settings, taken = read_settings(launch.folder), read_claims(launch.folder)
    if settings is None or not (taken or children):
        return None
    pool = Pool(children or [recording, *siblings_of(recording)])
    left = [] if settings.live_model or settings.run else pool.left_over(recording if children else None, taken)
    calls = [call for number in taken for call in (pool.tasks[number], *pool.tasks[number].descendants())]
    answered = sum(_is_call(call) and not any(map(_is_call, [*call.lineage()][1:])) for call in calls)
    divergence = left_over(left, "calls of worker processes")
    return Outcome(answered, report(divergence) if divergence else None)


def _is_call(recorded: Recorded) -> bool:
    return recorded.kind in ("model", "tool")


def verify(
    launch: Launch, settings: Settings, recording: Recording, command: list[str], environment: dict[str, str]
) -> tuple[int, str | None]:
    """Runs the program to its end. The exit code, which is 0 if it matched its recording, and what is left to say."""
    program = subprocess.Popen(command, env=environment)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(
            number, lambda received, frame: program.send_signal(received) if received == signal.SIGTERM else None
        )
    code = _wait(program, launch)
    outcomes = read_outcomes(launch.folder)
    if any(each.was_stopped for each in outcomes):
        return 2, None
    # Of a launch's processes, one runs the recorded agent; a wrapper or a supervisor replays nothing.
    # A child that was stopped comes first, since its parent may have diverged only for that.
    best = max(
        outcomes,
        key=lambda each: (each.is_worker, each.diverged, each.problem is None, each.answered),
        default=None,
    )
    children = children_of(recording)
    workers = _workers_outcome(launch, recording, children)
    if workers and not children and not (best and best.diverged):  # The recording is itself one of theirs.
        best, workers = workers, None
    if best is None or (code < 0 and not best.diverged):
        return 1, f"the program ended with code {code} before the replay could finish"
    if problem := best.problem or (workers and workers.problem):
        return 1, problem
    answered = best.answered + (workers.answered if workers else 0)
    own_code = f" The program's own exit code was {code}." if code else ""
    headline = (
        f"verified against {Path(recording.top.name).name}: {plural(answered, 'answer')}, no divergence.{own_code}"
    )
    return 0, "\n".join([headline, *take_notes(launch.folder).lines(settings)])
