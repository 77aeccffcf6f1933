"""`unpaired-tool-call`: a tool's call or result that a request has without the other.

`unpaired-tool-call`: a request has a tool's result without its call, or a call without its result, or was refused with
a message between the two. It is a warning if the provider lets it pass.
"""

import collections
import re
from collections.abc import Callable, Iterator

from agent_hook.findings.conversations import keeps_history
from agent_hook.findings.observed import CallView, Detector, Finding, Recent, RunView, message_lists
from agent_hook.protocol.conversation import Part, read_message
from agent_hook.protocol.held import link_of
from agent_hook.protocol.paths import lookup
from agent_hook.protocol.values import Json, is_placeholder

_CHANGES_KEPT = 32
_REFUSED = re.compile(r"BadRequest|\b400\b")


def _unpaired(call: CallView, start: int, *, at_once: bool = False) -> Iterator[tuple[int, Part]]:
    """Without ids, as for Gemini and Ollama, they pair by name or in order. `at_once` lets nobody speak in between."""
    prompt, is_held = call.request.prompt, link_of(call.args) is not None
    waiting: list[tuple[int, Part]] = []
    asked: set[str | None] = set()
    speaker = ""
    for index in range(start, len(prompt)):
        if is_placeholder(prompt[index]):
            return
        is_held |= lookup(prompt[index], ("type",)) == "item_reference"
        message = read_message(prompt[index])
        # LangChain lists a call both among the content's blocks and beside them.
        calls = {part.call_id or id(part): part for part in message.of_kind("call")}
        results = message.of_kind("result")
        if not results:
            speaker, asked = message.role, asked if calls else set()
            yield from waiting if at_once and speaker != "assistant" else ()
        waiting += [(index, part) for part in calls.values()]
        asked |= {part.call_id for part in calls.values()}
        for result in results:
            answered = [each for each in waiting if result.call_id and each[1].call_id == result.call_id]
            in_order = [each for each in waiting if None in (each[1].call_id, result.call_id)]
            answered += [each for each in in_order if each[1].name == result.name] + in_order
            # A model that is offered no tools asks for them in its text.
            answers_text = result.call_id is None and speaker == "assistant" and not call.request.tools
            if answered:
                waiting.remove(answered[0])
            elif not (is_held or answers_text or result.call_id in asked):  # The provider may hold the call.
                yield index, result
    yield from waiting


def _named(index: int, part: Part) -> str:
    what = f"the call of {part.name}" if part.kind == "call" else "the tool result"
    label = part.call_id or (part.name if part.kind == "result" else "")
    return f"{what} in message [{index}]{f' ({label})' * bool(label)}"


class UnpairedCalls(Detector):
    def __init__(self, run: RunView) -> None:
        super().__init__(run)
        self._changes: collections.deque[tuple[CallView, Callable[[], Json]]] = collections.deque(maxlen=_CHANGES_KEPT)
        self._latest: Finding | None = None
        self._reported = Recent()

    def changed_state(self, writer: CallView) -> None:
        self._changes.append((writer, self.run.state))

    def started(self, call: CallView) -> None:
        if call.kind != "model":
            return
        found = next(_unpaired(call, start := _first_unchecked(call)), None)
        found = found if found is None or start == 0 else next(_unpaired(call, 0), None)
        call.notes["is_paired"] = found is None
        if found is None:
            return
        part = found[1]
        what = f"{_named(*found)} has no {'result' if part.kind == 'call' else 'call before it'}"
        finding = self._reported.get(part.call_id or part.name) or call.notes.get("unpaired")
        if finding and finding.run == self.run.seq:
            self.run.extend(finding, finding.message, call.seq)
        else:
            culprit = self._dropper(call, part)
            blame = f"; {culprit.title} dropped it" if culprit else _handoff_before(call)
            evidence = [culprit.seq] if culprit else [call.earlier.call.seq] if call.earlier else []
            finding = self.run.report("unpaired-tool-call", "error", what + blame, *evidence, call.seq)
        self._reported.put(part.call_id or part.name, finding)
        call.notes["unpaired"] = self._latest = finding

    def ended(self, call: CallView) -> None:
        finding = self._latest
        if finding is not None and finding.seq == call.seq and call.status == "ok":  # The provider let it pass.
            finding.severity = "warning"
            self.run.extend(finding, finding.message, call.seq)

        is_refused = call.kind == "model" and call.error and _REFUSED.search(f"{call.error.type} {call.error.message}")
        if is_refused and call.notes.get("is_paired") and (late := next(_unpaired(call, 0, at_once=True), None)):
            text = f"{_named(*late)} has no result right after it: another message comes between"
            self.run.report("unpaired-tool-call", "error", text, call.seq)

    def _dropper(self, call: CallView, part: Part) -> CallView | None:
        """The step after which the state lacked the other half, or the one that left it out of the request."""
        after = call.parent
        for writer, state in reversed(self._changes) if part.call_id else ():
            parts = (
                each for held in message_lists(state()).values() for raw in held for each in read_message(raw).parts
            )
            if any(each.call_id == part.call_id and each.kind != part.kind for each in parts):
                return after if after is not None and after.kind != "run" else None
            after = writer
        return None


def _first_unchecked(call: CallView) -> int:
    earlier = call.earlier
    return len(earlier.call.request.prompt) if earlier and call.notes.get("is_paired") and keeps_history(earlier) else 0


def _handoff_before(call: CallView) -> str:
    if call.earlier is None or not call.earlier.is_handoff or not (call.steps and call.earlier.call.steps):
        return ""
    return f"; the handoff from {call.earlier.call.steps[0]} to {call.steps[0]} dropped it"
