"""`unfilled-template`, `context-jump` and `history-rewrite`. Each looks only at what is new in a prompt."""

import re
from dataclasses import dataclass

from agent_hook.findings.observed import CallView, Detector, Finding, Recent, RunView, brief
from agent_hook.protocol.conversation import Message, estimate_tokens, read_message
from agent_hook.protocol.values import Json

JUMP_TOKENS = 8000
_CONVERSATIONS_KEPT = 8
_MESSAGES_SEARCHED = 32
_NAME = r"(?:[a-z_][a-z0-9_.]{1,40}|(?<!\$\{)[A-Z][A-Z_]{2,40})"
# Not after a word, a slash or a brace: that is LaTeX, a URL's path or nested JSON.
_VARIABLE = re.compile(rf"(?<![\w/\\{{}}^$])(?:\{{\{{ ?{_NAME} ?\}}\}}|\$?\{{{_NAME}\}})(?![/{{}}])")
_CODE = re.compile(r"(?s:```.*?(?:```|\Z))|`[^`\n]*`|^.*(?:\bf[\"']|\.format\().*$", re.MULTILINE)


@dataclass
class _Conversation:
    seq: int
    prompt: list[Json]
    rewrite: Finding | None = None
    rewrites: int = 0


def _says_the_same(left: Json, right: Json) -> bool:
    """Apart from bookkeeping such as ids and cache markers."""
    if left is right or left == right:
        return True
    texts = [each.get("content") for each in (left, right) if type(each) is dict]
    if len(texts) == 2 and all(texts) and type(texts[0]) is type(texts[1]) is str and texts[0] != texts[1]:
        return False
    return _content(read_message(left)) == _content(read_message(right))


def _content(message: Message) -> tuple[str, list[Json]]:
    return message.role, [(part.kind, part.value) for part in message.parts if part.kind != "reasoning"]


def _shared_start(old: list[Json], new: list[Json]) -> int:
    if new[: len(old)] == old:
        return len(old)
    for index, (left, right) in enumerate(zip(old, new, strict=False)):
        if left is not right and not _says_the_same(left, right):
            return index
    return min(len(old), len(new))


class Prompts(Detector):
    def __init__(self, run: RunView) -> None:
        super().__init__(run)
        self._conversations: list[_Conversation] = []
        self._variables = Recent()
        self._largest_result: tuple[int, int] = (0, 0)
        """Of the tool calls since the last prompt: its tokens, and that call."""
        self._last_size: dict[str, tuple[int, int]] = {}

    def ended(self, call: CallView) -> None:
        if call.kind == "tool" and call.status == "ok":
            self._largest_result = max(self._largest_result, (estimate_tokens(call.result), call.seq))
        elif call.kind == "model":
            self._check_reported_size(call)

    def _check_reported_size(self, call: CallView) -> None:
        """A trace that lacks the prompts still has their reported sizes."""
        size = call.usage.input_tokens if call.usage else None
        if size is None or any(
            part.kind != "other" for raw in call.request.prompt[-1:] for part in read_message(raw).parts
        ):
            return
        seq, earlier = self._last_size.get(call.name, (0, size))
        self._last_size = {call.name: (call.seq, size)}
        if size - earlier >= JUMP_TOKENS:
            text = f"the prompt grew from {earlier:,} to {size:,} tokens; its messages were not recorded"
            self.run.report("context-jump", "warning", text, seq, call.seq)

    def started(self, call: CallView) -> None:
        prompt = call.request.prompt if call.kind == "model" else []
        if not prompt:
            return
        earlier, shared = self._continued(prompt)
        for index in range(shared, len(prompt)):
            self._check_template(call, index, read_message(prompt[index]))
        if earlier is None:
            earlier = _Conversation(call.seq, prompt)
        else:
            self._conversations.remove(earlier)
            self._check_growth(call, earlier, shared)
            self._check_rewrite(call, earlier, shared)
        earlier.seq, earlier.prompt, self._largest_result = call.seq, prompt, (0, 0)
        self._conversations = [earlier, *self._conversations[: _CONVERSATIONS_KEPT - 1]]

    def _continued(self, prompt: list[Json]) -> tuple[_Conversation | None, int]:
        """The conversation that this prompt goes on with, and how many messages they share at the start."""
        starts = []
        for conversation in self._conversations:
            starts.append((conversation, _shared_start(conversation.prompt, prompt)))
            if starts[-1][1] == len(conversation.prompt):
                return starts[-1]
        for conversation, shared in starts:
            old = conversation.prompt
            # One-off prompts share a system message or examples, and differ only in their last message.
            if len(old) < 3 or (shared == len(old) - 1 and len(prompt) == len(old)):
                continue
            keeps_last = any(_says_the_same(old[-1], message) for message in prompt[-_MESSAGES_SEARCHED:])
            if keeps_last or any(read_message(message).role != "system" for message in old[: min(shared, 3)]):
                return conversation, shared
        return None, 0

    def _check_template(self, call: CallView, index: int, message: Message) -> None:
        if message.role not in ("system", "developer", "user") or "{" not in message.text:
            return
        fresh = [name for name in _VARIABLE.findall(_CODE.sub("", message.text)) if self._variables.put(name)]
        if fresh:
            text = f"the {message.role} message [{index}] still holds {brief(', '.join(fresh))}"
            self.run.report("unfilled-template", "warning", text, call.seq)

    def _check_growth(self, call: CallView, earlier: _Conversation, shared: int) -> None:
        prompt = call.request.prompt
        sizes = {index: estimate_tokens(prompt[index]) for index in range(shared, len(prompt))}
        growth = sum(sizes.values()) - estimate_tokens(earlier.prompt[shared:])
        if growth >= JUMP_TOKENS:
            index = max(sizes, key=sizes.__getitem__)
            message = read_message(prompt[index])
            asked = [
                part for raw in prompt[max(0, index - _MESSAGES_SEARCHED) : index] for part in read_message(raw).parts
            ]
            names = {part.call_id: part.name for part in asked if part.kind == "call"}
            called = (names.get(part.call_id, part.name) for part in message.of_kind("result"))
            source = next((f" from {name}" for name in called if name), "")
            text = (
                f"the prompt grew by about {growth:,} tokens; {sizes[index]:,} of them are the {message.role} "
                f"message [{index}]{source}: {brief(message.parts[0].value if message.parts else '', 60)}"
            )
            tokens, tool = self._largest_result
            cause = [tool] if tokens > sizes[index] / 2 else [earlier.seq]
            self.run.report("context-jump", "warning", text, *cause, call.seq)

    def _check_rewrite(self, call: CallView, earlier: _Conversation, shared: int) -> None:
        old, prompt = earlier.prompt, call.request.prompt
        if shared == len(old):
            earlier.rewrite, earlier.rewrites = None, 0
            return
        role = read_message(old[shared]).role
        next_is_in_place = shared + 1 < min(len(old), len(prompt)) and _says_the_same(
            old[shared + 1], prompt[shared + 1]
        )
        what = "changed" if next_is_in_place or (shared == len(old) - 1 and len(prompt) >= len(old)) else "is gone"
        text = f"the {role} message [{shared}] of call {earlier.seq} {what} ({len(old)} → {len(prompt)} messages)"
        earlier.rewrites += 1
        if earlier.rewrite is None:
            earlier.rewrite = self.run.report("history-rewrite", "note", text, earlier.seq, call.seq)
        else:
            self.run.extend(
                earlier.rewrite, f"{earlier.rewrites} prompts in a row rewrote the history; last, {text}", call.seq
            )
