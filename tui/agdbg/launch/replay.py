"""Runs a program under a replay to its end, for `agdbg run --verify`."""

import contextlib
import signal
import subprocess

from agdbg.launch.folder import Launch
from agent_hook.replay.judging import judge
from agent_hook.replay.recording import Recording
from agent_hook.storage.replay_settings import Settings, read_outcomes

_POLL_SECONDS = 0.2
_GRACE_SECONDS = 2.0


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
    return judge(launch.folder, settings, recording, code)
