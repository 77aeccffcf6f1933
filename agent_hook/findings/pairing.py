"""`unpaired-tool-call` and `duplicate-messages`: a message list that its own program has damaged."""

import collections
from collections.abc import Callable, Iterator

from agent_hook.findings.observed import CallView, Detector, Finding, Recent, RunView, brief
from agent_hook.protocol.conversation import Part, read_message
from agent_hook.protocol.held import link_of
from agent_hook.protocol.replies import is_message_list
from agent_hook.protocol.values import Json, is_object, is_placeholder

_CHANGES_KEPT = 32


def _unpaired(prompt: list[Json], start: int) -> Iterator[tuple[int, Part]]:
    """A call or a result without an id pairs with the oldest that is open, as it does for Gemini and Ollama."""
    waiting: list[tuple[int, Part]] = []
    asked: set[str | None] = set()
    for index in range(start, len(prompt)):
        if is_placeholder(prompt[index]):
            return
        message = read_message(prompt[index])
        # LangChain lists a call both among the content's blocks and beside them.
        calls = {part.call_id or id(part): part for part in message.of_kind("call")}
        waiting += [(index, part) for part in calls.values()]
        asked |= {part.call_id for part in calls.values()}
        for result in message.of_kind("result"):
            answered = [each for each in waiting if each[1].call_id == result.call_id]
            answered += [each for each in waiting if None in (each[1].call_id, result.call_id)]
            if answered:
                waiting.remove(answered[0])
            elif result.call_id is not None and result.call_id not in asked:
                yield index, result
    yield from waiting


def _message_lists(state: Json) -> dict[str, list[Json]]:
    return {key: value for key, value in state.items() if is_message_list(value)} if is_object(state) else {}


class UnpairedCalls(Detector):
    def __init__(self, run: RunView) -> None:
        super().__init__(run)
        self._changes: collections.deque[tuple[CallView, Callable[[], Json]]] = collections.deque(maxlen=_CHANGES_KEPT)
        self._latest: Finding | None = None
        self._reported = Recent()

    def changed_state(self, writer: CallView) -> None:
        self._changes.append((writer, self.run.state))

    def started(self, call: CallView) -> None:
        if call.kind != "model" or link_of(call.args) is not None:  # The provider may hold the other half.
            return
        is_rest_sound = call.earlier is not None and call.earlier.is_kept_whole and call.notes.get("is_paired")
        start = call.earlier.shared if call.earlier and is_rest_sound else 0
        found = next(_unpaired(call.request.prompt, start), None)
        found = found if found is None or start == 0 else next(_unpaired(call.request.prompt, 0), None)
        call.notes["is_paired"] = found is None
        if found is None:
            return
        index, part = found
        what = (
            f"the call of {part.name} in message [{index}]{f' ({part.call_id})' * bool(part.call_id)} has no result"
            if part.kind == "call"
            else f"the tool result in message [{index}] ({part.call_id}) has no call before it"
        )
        if finding := self._reported.get(part.call_id or part.name) or call.notes.get("unpaired"):
            self.run.extend(finding, finding.message, call.seq)
        else:
            culprit = self._dropper(call, part)
            blame = f"; {culprit.title} dropped it" if culprit else ""
            evidence = [culprit.seq] if culprit else [call.earlier.call.seq] if call.earlier else []
            finding = self.run.report("unpaired-tool-call", "error", what + blame, *evidence, call.seq)
        self._reported.put(part.call_id or part.name, finding)
        call.notes["unpaired"] = self._latest = finding

    def ended(self, call: CallView) -> None:
        finding = self._latest
        if finding is not None and finding.seq == call.seq and call.status == "ok":  # The provider let it pass.
            finding.severity = "warning"
            self.run.extend(finding, finding.message, call.seq)

    def _dropper(self, call: CallView, part: Part) -> CallView | None:
        """The step after which the state lacked the other half, or the one that left it out of the request."""
        after = call.parent
        for writer, state in reversed(self._changes) if part.call_id else ():
            parts = (
                each for held in _message_lists(state()).values() for raw in held for each in read_message(raw).parts
            )
            if any(each.call_id == part.call_id and each.kind != part.kind for each in parts):
                return after if after is not None and after.kind != "run" else None
            after = writer
        return None


class DuplicateMessages(Detector):
    def __init__(self, run: RunView) -> None:
        super().__init__(run)
        self._reported = Recent()

    def changed_state(self, writer: CallView) -> None:
        if writer.kind != "step":
            return
        before = _message_lists(writer.state_before())
        for key, now in _message_lists(self.run.state()).items():
            held = before.get(key, [])
            has_grown = 0 < len(held) < len(now) and now[: len(held)] == held
            if has_grown and (again := _added_again(held, now[len(held) :])):
                count = f"{len(again)} messages" if len(again) > 1 else "a message"
                first = read_message(again[0])
                text = (
                    f"{writer.title} added {count} that state.{key} already held, from {first.role}: "
                    f"{brief(first.text or again[0], 60)}"
                )
                if finding := self._reported.get(key):  # The steps after it have the same cause.
                    self.run.extend(finding, finding.message, writer.seq)
                else:
                    self._reported.put(key, self.run.report("duplicate-messages", "warning", text, writer.seq))


def _added_again(held: list[Json], added: list[Json]) -> list[Json]:
    """The whole list once more, or messages with an id of their own. A person may well say "yes" twice."""
    if any(added[at : at + len(held)] == held for at in range(len(added) - len(held) + 1)):
        return held
    # The usual step adds a few. Where it adds many, they are among the latest if they are repeats at all.
    latest = {each["id"]: each for each in held[-_CHANGES_KEPT - len(added) :] if _has_id(each)}
    return [each for each in added if _has_id(each) and latest.get(each["id"]) == each]


def _has_id(message: Json) -> bool:
    return isinstance(message, dict) and isinstance(message.get("id"), str)
