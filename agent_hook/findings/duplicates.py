"""`duplicate-messages`: a history that its own program has added to itself, in a state or in a request.

`duplicate-messages`: a step added the whole message list to itself, its system message again, or a message whose `id`
and content the list already had. Or a request has twice a reply that the model gave once.
"""

import collections

from agent_hook.findings.conversations import is_system, says_the_same
from agent_hook.findings.observed import CallView, Detector, Recent, RunView, brief, fingerprint, message_lists
from agent_hook.protocol.conversation import Message, read_message
from agent_hook.protocol.paths import lookup
from agent_hook.protocol.values import Json

_LATEST = 32
_REPLIES_KEPT = 4096


class DuplicatesInState(Detector):
    def __init__(self, run: RunView) -> None:
        super().__init__(run)
        self._reported = Recent()
        self._ended: collections.deque[CallView] = collections.deque(maxlen=_LATEST)
        """The steps since the last change. Those that ran side by side change the state together."""

    def ended(self, call: CallView) -> None:
        if call.kind == "step":
            self._ended.append(call)

    def changed_state(self, writer: CallView) -> None:
        subgraph = self.run.subgraph
        is_one_step = writer.kind == "step" and writer is not subgraph
        steps = [writer] if is_one_step else [each for each in self._ended if each.parent is writer]
        self._ended = collections.deque((each for each in self._ended if each.subgraph is not subgraph), _LATEST)
        if not steps:
            return
        before = message_lists(steps[0].state_before())
        for key, now in message_lists(self.run.state()).items():
            held = before.get(key, [])
            has_grown = 0 < len(held) < len(now) and now[: len(held)] == held
            if has_grown and (again := _added_again(held, now[len(held) :])):
                returners = (each for each in steps if again[0] in message_lists(each.returned()).get(key, ()))
                if step := writer if is_one_step else next(returners, None):
                    self._report(step, key, again)

    def _report(self, step: CallView, key: str, again: list[Json]) -> None:
        count = f"{len(again)} messages" if len(again) > 1 else "a message"
        first = read_message(again[0])
        said = f"{first.role}: {brief(first.text or again[0], 60)}"
        text = f"{step.title} added {count} that state.{key} already held, from {said}"
        if finding := self._reported.get(key):  # The steps after it have the same cause.
            self.run.extend(finding, finding.message, step.seq)
        else:
            self._reported.put(key, self.run.report("duplicate-messages", "warning", text, step.seq))


def _added_again(held: list[Json], added: list[Json]) -> list[Json]:
    """The whole list once more, a system prompt, or messages with an id of their own. A person may say "yes" twice."""
    for at in range(len(added) - len(held) + 1 if len(held) > 1 else 1):
        # A reducer gives new ids to copies that have none.
        if len(added) >= len(held) and all(map(says_the_same, held, added[at:])):
            return held
    # The usual step adds a few. Where it adds many, they are among the latest if they are repeats at all.
    latest = {each["id"]: each for each in held[-_LATEST - len(added) :] if _has_id(each)}
    return [
        each
        for each in added
        if (_has_id(each) and latest.get(each["id"]) == each)
        or (is_system(each) and any(says_the_same(each, first) for first in held[:2]))
    ]


def _has_id(message: Json) -> bool:
    return isinstance(lookup(message, ("id",)), str)


class DuplicatesInRequests(Detector):
    """A reply that the model gave once, and that a request has twice: side by side, or after the same message."""

    def __init__(self, run: RunView) -> None:
        super().__init__(run)
        self._given: Recent = run.memories.setdefault("replies", Recent(_REPLIES_KEPT))
        """The call that gave each reply, or 0 if several did."""

    def ended(self, call: CallView) -> None:
        if call.kind == "model" and call.status == "ok":
            reply = _identity(call.reply)
            self._given.put(reply, call.seq if self._given.get(reply) is None else 0)

    def started(self, call: CallView) -> None:
        if call.kind != "model" or "duplicate-messages" in self.run.codes:
            return
        prompt, places = call.request.prompt, call.notes.setdefault("places of replies", {})
        for index in call.new_messages:
            message = read_message(prompt[index])
            if message.role != "assistant" or not (giver := self._given.get(_identity(message))):
                continue
            first, places[giver] = places.get(giver, index), index
            is_twice = first < index and says_the_same(prompt[first], prompt[index])
            if is_twice and (first == index - 1 or message.of_kind("call") or _follow_the_same(prompt, first, index)):
                text = f"the request has the reply of call {giver} twice, as messages [{first}] and [{index}]"
                self.run.report("duplicate-messages", "warning", text, giver, call.seq)
                return


def _follow_the_same(prompt: list[Json], first: int, second: int) -> bool:
    """Examples in a prompt may have one answer, but to different questions."""
    return first > 0 and says_the_same(prompt[first - 1], prompt[second - 1])


def _identity(message: Message) -> object:
    calls = [part.call_id or [part.name, part.value] for part in message.of_kind("call")]
    return fingerprint([message.text, calls]) if message.text or calls else object()
