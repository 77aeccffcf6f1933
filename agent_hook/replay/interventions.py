"""Does again what the user did at a recorded call's holds."""

from agent_hook.control.waiting import Verdict
from agent_hook.engine import answers
from agent_hook.engine.interventions import CallSite, named_exception
from agent_hook.errors import Refused
from agent_hook.protocol.paths import parse_path
from agent_hook.protocol.values import is_whole
from agent_hook.replay.recorded import Recorded


def repeat_interventions(recorded: Recorded, phase: str, site: CallSite, *, is_answered: bool) -> Verdict | None:
    """Does again what the user did at this stop point. An answered call's outcome already holds theirs."""
    for event in [event for made_at, event in recorded.interventions if made_at == phase]:
        recorded.interventions.remove((phase, event))
        if event.subject.startswith("locals") and event.word == "set":  # Which frame it was in is not recorded.
            continue
        after = recorded.resolve(event.after)
        if event.word == "set" and not (is_answered and (event.subject.startswith("result") or phase != "before")):
            if not is_whole(after) and not isinstance(after, dict | list):
                raise Refused(f"{event.subject} was set by hand to a value that was redacted")
            site.write(parse_path(event.subject), after)
        elif event.word == "say" and site.call.run_record.spec.say is not None:
            site.call.run_record.spec.say(after)
        elif event.word == "return" and not is_answered:
            return Verdict("return", answers.made_up(site.call, after))
        elif event.word == "raise" and not is_answered:
            return Verdict("raise", named_exception(after))
        elif event.word == "retry" and not is_answered:
            return Verdict("retry")
        else:
            continue
        site.record(event.word, event.subject, recorded.resolve(event.before), after)
    return None
