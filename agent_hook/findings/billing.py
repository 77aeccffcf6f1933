"""`cache-miss` and `truncated-prompt`: what the provider's own counts say of a prompt.

`cache-miss`: twice in a row, an early change in the prompt or the tools kept 1,024 or more unchanged tokens out of the
cache. The calls may be in different runs of one process.

`truncated-prompt`: the reported input, of 1,000 tokens or more, stays flat for two calls while the prompt grows by
1,000 and by a quarter of it. Not where the request asks for `context_management`.
"""

import bisect
import collections
import datetime
import re
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from agent_hook.findings.conversations import compared, is_system
from agent_hook.findings.observed import CallView, Detector, Earlier, Finding, Recent, RunView, brief, encoded
from agent_hook.protocol.conversation import estimate_tokens, read_message
from agent_hook.protocol.events import Usage
from agent_hook.protocol.pricing import price_of
from agent_hook.protocol.values import Json

_SMALLEST_CACHED = 1024
_MISSES_IN_A_ROW = 2
_SMALLEST_WINDOW = 1000
_FLAT = 0.02
_SENTENCE = re.compile(r"[^.\n]+[.\n]?")


@dataclass
class _Misses:
    seqs: list[int]
    where: str
    at: int | None
    count: int = 0
    written: int = 0
    read: int = 0
    wasted: float = 0.0
    finding: Finding | None = None


class CacheMisses(Detector):
    def __init__(self, run: RunView) -> None:
        super().__init__(run)
        self._last: Recent = run.memories.setdefault("last cacheable calls", Recent(8))
        self._misses: Recent = run.memories.setdefault("cache misses", Recent(8))

    def ended(self, call: CallView) -> None:
        usage = call.usage
        if call.kind != "model" or usage is None or (usage.input_tokens or 0) < _SMALLEST_CACHED:
            return
        # The same agent: another one has its own instructions and tools, and its own place in the cache.
        agent = call.name, call.steps
        last = self._last.get(agent)
        self._last.put(agent, call)
        has_missed = (usage.cache_read_tokens or 0) < (usage.input_tokens or 0) / 2
        earlier = call.earlier if has_missed else None
        if has_missed and (earlier is None or earlier.is_handoff):
            earlier = last and compared(last, call.request.prompt)
        self._misses.put(agent, earlier and self._add_miss(self._misses.get(agent), earlier, call, usage))

    def _add_miss(self, misses: _Misses | None, earlier: Earlier, call: CallView, usage: Usage) -> _Misses | None:
        before, prompt, at = earlier.call, call.request.prompt, None
        if before.request.tools != call.request.tools:
            where, unchanged = _change_of_tools(earlier, call)
        elif earlier.shared == min(len(before.request.prompt), len(prompt)):
            return None
        elif is_system(prompt[earlier.shared]) or usage.cache_write_tokens:
            where, unchanged = _change_of_message(earlier, call)
        elif earlier is call.earlier:  # Clearing old results changes another message each time, and on purpose.
            at, (where, unchanged) = earlier.shared, _change_of_message(earlier, call)
        else:
            return None
        if unchanged < _SMALLEST_CACHED:
            return None
        wasted = _cost_of_missing(call, usage, unchanged)
        # Anthropic's models cache only what is marked, and then report what they wrote.
        if not usage.cache_write_tokens and (not wasted or "claude" in (usage.model or call.name)):
            return None
        # The turns of a chat share a finding. Another chat, or a run that misses by itself, gets its own.
        is_apart = self.run.seq < before.seq or (call.earlier is None and before.earlier is not None)
        if misses and misses.finding and misses.finding.run != self.run.seq and is_apart:
            misses = None
        misses = misses if misses and misses.at == at else _Misses([before.seq], where, at)
        misses.count, misses.wasted = misses.count + 1, misses.wasted + wasted
        misses.written += usage.cache_write_tokens or 0
        misses.read += usage.cache_read_tokens or 0
        wrote = f"wrote {misses.written:,} tokens to the cache" if misses.written else "missed the cache"
        cost = f", which cost about ${misses.wasted:.2f} more" * (misses.wasted >= 0.005)
        text = f"{misses.count} calls {wrote} and read {misses.read:,}{cost}; the prompt first differs {misses.where}"
        if misses.finding is not None:
            self.run.extend(misses.finding, text, call.seq)
        else:
            misses.seqs.append(call.seq)
            if misses.count == _MISSES_IN_A_ROW:
                misses.finding = self.run.report("cache-miss", "warning", text, *misses.seqs)
        return misses


def _change_of_tools(earlier: Earlier, call: CallView) -> tuple[str, int]:
    """Where it is, and about how many tokens after it have stayed the same."""
    old, new = earlier.call.request.tools, call.request.tools
    at = next((at for at, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]), len(old))
    is_reordered = sorted(map(encoded, old)) == sorted(map(encoded, new))
    unchanged = estimate_tokens([each for each in new[at:] if each in old]) + _size_of(call, 0, earlier.shared)
    return f"in {'the order of ' * is_reordered}the tools", unchanged


def _change_of_message(earlier: Earlier, call: CallView) -> tuple[str, int]:
    at, new = earlier.shared, call.request.prompt
    left, right = _text_of(earlier.call.request.prompt[at]), _text_of(new[at])
    head = _common_length(left, right)
    same = _common_length(left[head:][::-1], right[head:][::-1])
    if is_system(new[at]):  # It may change in several places.
        theirs, mine = (collections.Counter(_SENTENCE.findall(text, head)) for text in (left, right))
        same = max(same, sum(map(len, (theirs & mine).elements())))
    start = max(0, head - 24)
    excerpt = f"{'…' * bool(start)}{brief(right[start : head + 48], 48)}"
    where = f"in the {read_message(new[at]).role} message [{at}], at “{excerpt}”"
    return where, same // 4 + _size_of(call, at + 1, earlier.same_until)


def _size_of(call: CallView, start: int, end: int) -> int:
    """Of messages that the earlier prompt had too. What was measured for that one is not measured again."""
    of_call, known_start, known_end, size = call.notes.get("unchanged", (None, 0, 0, 0))
    if call.earlier is None or (of_call, known_start) != (call.earlier.call.seq, start) or known_end > end:
        known_end, size = start, 0
    size += estimate_tokens(call.request.prompt[known_end:end])
    call.notes["unchanged"] = call.seq, start, end, size
    return int(size)


def _common_length(left: str, right: str) -> int:
    return bisect.bisect(range(min(len(left), len(right))), False, key=lambda at: left[: at + 1] != right[: at + 1])


def _text_of(raw: Json) -> str:
    parts = read_message(raw).parts
    return "".join(each.value if isinstance(each.value, str) else encoded(each.value).decode() for each in parts)


def _cost_of_missing(call: CallView, usage: Usage, tokens: int) -> float:
    """At list prices, against having read those tokens from the cache."""
    read, written = usage.cache_read_tokens or 0, usage.cache_write_tokens or 0
    tokens = min(tokens, (usage.input_tokens or 0) - read)
    when = datetime.datetime.fromtimestamp(call.time, datetime.UTC)
    paid, hit = (
        price_of(_with_cache(usage, read + more, max(0, written - more)), call.name, when) for more in (0, tokens)
    )
    return (paid or 0.0) - (hit or 0.0)


def _with_cache(usage: Usage, read: int, written: int) -> Usage:
    return replace(usage, cache_read_tokens=read, cache_write_tokens=written, details=None, parts=None)


@dataclass
class _Plateau:
    seq: int
    reported: int
    latest: int
    flat_calls: int = 0
    growth: int = 0
    finding: Finding | None = None


class TruncatedPrompts(Detector):
    def ended(self, call: CallView) -> None:
        reported = call.usage.input_tokens if call.kind == "model" and call.usage and not call.usage.parts else None
        if reported is None or reported < _SMALLEST_WINDOW:
            return
        if call.request.parameters.get("context_management"):  # The program has asked the provider to shorten it.
            return
        plateau: Any = call.notes.get("plateau")
        earlier = call.earlier
        is_same_agent = earlier is not None and earlier.call.name == call.name and not earlier.is_handoff
        grown = earlier.growth(call.request.prompt, _billed_size) if earlier and plateau and is_same_agent else -1
        # A server that drops whole messages reports a little more or less each time.
        if grown < 0 or reported - plateau.reported > max(plateau.reported * _FLAT, (plateau.growth + grown) / 5):
            call.notes["plateau"] = _Plateau(call.seq, reported, reported)
            return
        plateau.flat_calls += reported - plateau.latest < grown / 2
        plateau.latest, plateau.growth = reported, plateau.growth + grown
        text = (
            f"the reported input has stayed at {max(plateau.reported, reported):,} tokens since call {plateau.seq}, "
            f"while the prompt grew by about {plateau.growth:,}"
        )
        if plateau.finding is not None:
            self.run.extend(plateau.finding, text, call.seq)
        elif plateau.flat_calls > 1 and plateau.growth >= max(_SMALLEST_WINDOW, plateau.reported / 4):
            plateau.finding = self.run.report("truncated-prompt", "warning", text, plateau.seq, call.seq)


def _billed_size(messages: list[Json]) -> int:
    """Without reasoning, which providers drop from earlier turns."""
    parts = (part for raw in messages for part in read_message(raw).parts)
    return estimate_tokens([part.value for part in parts if part.kind in ("text", "call", "result")])
