"""Once a replayed program has ended: whether its processes, taken together, matched the recording."""

from pathlib import Path

from agent_hook.replay.divergences import report
from agent_hook.replay.family import Pool, children_of, read_claims, siblings_of
from agent_hook.replay.matching import left_over
from agent_hook.replay.recorded import Recorded
from agent_hook.replay.recording import Recording
from agent_hook.replay.verdict import take_notes
from agent_hook.storage.replay_settings import Outcome, Settings, read_outcomes, read_settings


def judge(launch: Path, settings: Settings, recording: Recording, code: int) -> tuple[int, str | None]:
    """`code` is the program's. Returns the exit code, which is 0 for a match, and what is left to say."""
    outcomes = read_outcomes(launch)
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
    answers = f"{answered} answer{'s' * (answered != 1)}"
    headline = f"verified against {Path(recording.top.name).name}: {answers}, no divergence.{own_code}"
    return 0, "\n".join([headline, *take_notes(launch).lines(settings)])


def _workers_outcome(launch: Path, recording: Recording, children: list[Recording]) -> Outcome | None:
    """From the tasks that they took, since a pool ends its workers before they can say."""
    settings, taken = read_settings(launch), read_claims(launch)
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
