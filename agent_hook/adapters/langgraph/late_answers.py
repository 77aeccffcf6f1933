"""What the user sent, in the recording that is being replayed, to interrupts that the program had already got."""

import math
from collections.abc import Sequence

from agent_hook.adapters.langgraph.interrupt_requests import Entry
from agent_hook.capture.walk import capture
from agent_hook.codec.reviving import revive
from agent_hook.engine.questions import Event
from agent_hook.engine.recorded_run import ActiveRun
from agent_hook.protocol.values import same
from agent_hook.replay.replayer import Replayer
from agent_hook.shield import shielded


@shielded
def recorded_late_answers(run: ActiveRun, entries: Sequence[Entry]) -> list[tuple[Entry, Event]]:
    """One that is not repeated leaves the rest of its run over, which is a divergence."""
    replayer = run.session.answers
    if not isinstance(replayer, Replayer):
        return []
    recording, live_from = replayer.recording, replayer.settings.live_from or math.inf
    answers = []
    for entry in entries:
        waits = [each for each in replayer.parked_in(run) if each.name == " | ".join(sorted(entry.question.accepts))]
        prompt = capture(entry.question.prompt)
        alike = [each for each in waits if same(recording.resolve(each.args)["prompt"], prompt)]
        if not alike:
            continue
        recording.parked.remove(alike[0])
        released = alike[0].released
        if released and released.event and released.how in ("send", "replay") and released.seq < live_from:
            data = revive(recording.resolve(released.data), None, (released.event,))
            answers.append((entry, entry.question.read(released.event, data)))
    return answers
