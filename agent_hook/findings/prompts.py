"""`unfilled-template`, `context-jump` and `history-rewrite`. Each looks only at what is new in a prompt.

`context-jump`: a prompt grew by 8,000 tokens in one step: estimated from its messages, or as reported where those are
missing. A note if no one message is that long.

`history-rewrite`: a message that the model had seen changed or vanished, or `instructions` were not sent again with
`previous_response_id`. A handoff is no rewrite.
"""

import collections
import re

from agent_hook.findings.conversations import MESSAGES_SEARCHED
from agent_hook.findings.observed import CallView, Detector, Earlier, Recent, RunView, brief, encoded
from agent_hook.findings.text_calls import acts_in_text
from agent_hook.protocol.conversation import Message, estimate_tokens, read_message
from agent_hook.protocol.values import Json

JUMP_TOKENS = 8000
_RESULTS_KEPT = 8
_NAME = r"(?:[a-z_][a-z0-9_.]{1,40}|(?<!\$\{)[A-Z][A-Z_]{2,40})"
# Not after a word, a slash or a brace: that is LaTeX, a URL's path or nested JSON.
_VARIABLE = re.compile(rf"(?<![\w/\\{{}}^$])(?:\{{\{{ ?{_NAME} ?\}}\}}|\$?\{{{_NAME}\}})(?![/{{}}])")
_CODE = re.compile(r"(?s:```.*?(?:```|\Z))|`[^`\n]*`|^.*(?:\bf[\"']|\.format\().*$", re.MULTILINE)


class Prompts(Detector):
    def __init__(self, run: RunView) -> None:
        super().__init__(run)
        self._results: collections.deque[Json] = collections.deque(maxlen=_RESULTS_KEPT)
        self._variables = Recent()
        self._largest_result: tuple[int, int] = (0, 0)
        """Of the tool calls since the last prompt: its tokens, and that call."""
        self._last_size: dict[str, tuple[int, int]] = {}

    def ended(self, call: CallView) -> None:
        if call.kind == "tool" and call.status == "ok":
            self._results.append(call.result)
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
        earlier = call.earlier
        for index in call.new_messages:
            self._check_template(call, index, read_message(prompt[index]))
        if earlier is not None and not earlier.is_handoff and not earlier.is_in_another_run:
            self._check_growth(call, earlier)
            self._check_rewrite(call, earlier)
        self._largest_result = (0, 0)

    def _check_template(self, call: CallView, index: int, message: Message) -> None:
        if message.role not in ("system", "developer", "user") or "{" not in message.text:
            return
        before = read_message(call.request.prompt[index - 1]) if index else None
        if before is not None and before.role == "assistant" and (acts_in_text(before.text) or before.of_kind("call")):
            return  # This is the output of what that reply did.
        fresh = [name for name in _VARIABLE.findall(_CODE.sub("", message.text)) if self._variables.put(name)]
        results = encoded(list(self._results)) if fresh else b""
        if fresh := [name for name in fresh if name.encode() not in results]:
            text = f"the {message.role} message [{index}] still holds {brief(', '.join(fresh))}"
            self.run.report("unfilled-template", "warning", text, call.seq)

    def _check_growth(self, call: CallView, earlier: Earlier) -> None:
        prompt = call.request.prompt
        growth = earlier.growth(prompt, estimate_tokens)
        if growth >= JUMP_TOKENS:
            sizes = {index: estimate_tokens(prompt[index]) for index in call.new_messages}
            index = max(sizes, key=sizes.__getitem__)
            message = read_message(prompt[index])
            asked = [
                part for raw in prompt[max(0, index - MESSAGES_SEARCHED) : index] for part in read_message(raw).parts
            ]
            names = {part.call_id: part.name for part in asked if part.kind == "call"}
            called = (names.get(part.call_id, part.name) for part in message.of_kind("result"))
            source = next((f" from {name}" for name in called if name), "")
            text = (
                f"the prompt grew by about {growth:,} tokens; {sizes[index]:,} of them are the {message.role} "
                f"message [{index}]{source}: {brief(message.parts[0].value if message.parts else '', 60)}"
            )
            tokens, tool = self._largest_result
            cause = [tool] if tokens > sizes[index] / 2 else [earlier.call.seq]
            # A coding agent reads several files at once, and none of them is then at fault.
            severity = "warning" if sizes[index] >= JUMP_TOKENS else "note"
            self.run.report("context-jump", severity, text, *cause, call.seq)

    def _check_rewrite(self, call: CallView, earlier: Earlier) -> None:
        old, prompt, shared = earlier.call.request.prompt, call.request.prompt, earlier.shared
        finding, count = call.notes.pop("rewrites", (None, 0))
        if earlier.is_kept_whole:
            return
        role = read_message(old[shared]).role
        next_is_in_place = earlier.same_until > shared + 1
        what = "changed" if next_is_in_place or (shared == len(old) - 1 and len(prompt) >= len(old)) else "is gone"
        text = f"the {role} message [{shared}] of call {earlier.call.seq} {what} ({len(old)} → {len(prompt)} messages)"
        if finding is None:
            finding = self.run.report("history-rewrite", "note", text, earlier.call.seq, call.seq)
        else:
            self.run.extend(finding, f"{count + 1} prompts in a row rewrote the history; last, {text}", call.seq)
        call.notes["rewrites"] = finding, count + 1
