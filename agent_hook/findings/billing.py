"""`cache-miss` and `truncated-prompt`: what the provider's own counts say of a prompt."""

import bisect
import datetime
from dataclasses import dataclass

from msgspec.structs import replace

from agent_hook.findings.conversations import says_the_same, shared_start
from agent_hook.findings.observed import CallView, Detector, Finding, Recent, RunView, brief, encoded
from agent_hook.protocol.conversation import estimate_tokens, read_message
from agent_hook.protocol.events import Usage
from agent_hook.protocol.pricing import price_of
from agent_hook.protocol.values import Json

_SMALLEST_CACHED = 1024
_MISSES_IN_A_ROW = 2
_SMALLEST_WINDOW = 1000
_FLAT = 1.02


@dataclass
class _Misses:
    seqs: list[int]
    where: str
    count: int = 0
    written: int = 0
    read: int = 0
    wasted: float = 0.0
    finding: Finding | None = None


class CacheMisses(Detector):
    def __init__(self, run: RunView) -> None:
        super().__init__(run)
        self._last = Recent(8)
        self._misses = Recent(8)

    def ended(self, call: CallView) -> None:
        usage = call.usage
        if call.kind != "model" or usage is None or (usage.input_tokens or 0) < _SMALLEST_CACHED:
            return
        # The same agent: another one has its own instructions and tools, and its own place in the cache.
        agent = call.name, call.steps
        last = self._last.get(agent)
        self._last.put(agent, call)
        is_kept = call.earlier is not None and call.earlier.is_kept_whole
        before = call.earlier.call if call.earlier and not call.earlier.is_handoff else last
        has_missed = (usage.cache_read_tokens or 0) < (usage.input_tokens or 0) / 2
        if before is None or not has_missed or (is_kept and before.request.tools == call.request.tools):
            self._misses.put(agent, None)
        else:
            self._misses.put(agent, self._add_miss(self._misses.get(agent), before, call, usage))

    def _add_miss(self, misses: _Misses | None, before: CallView, call: CallView, usage: Usage) -> _Misses | None:
        where, unchanged = _first_difference(before, call)
        if where is None or unchanged < _SMALLEST_CACHED:
            return None
        wasted = _cost_of_missing(call, usage, unchanged)
        # Anthropic's models cache only what is marked, and then report what they wrote.
        if not usage.cache_write_tokens and (not wasted or "claude" in (usage.model or call.name)):
            return None
        misses = misses or _Misses([before.seq], where)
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


def _first_difference(before: CallView, call: CallView) -> tuple[str | None, int]:
    """Where it is, and about how many tokens after it have stayed the same."""
    old, new = before.request.prompt, call.request.prompt
    at = shared_start(old, new)
    if before.request.tools != call.request.tools:
        is_reordered = sorted(map(encoded, before.request.tools)) == sorted(map(encoded, call.request.tools))
        return f"in {'the order of ' * is_reordered}the tools", estimate_tokens(new[:at])
    if at == min(len(old), len(new)):
        return None, 0
    left, right = _text_of(old[at]), _text_of(new[at])
    head = _common_length(left, right)
    tail = _common_length(left[head:][::-1], right[head:][::-1])
    later = [mine for theirs, mine in zip(old[at + 1 :], new[at + 1 :], strict=False) if says_the_same(theirs, mine)]
    start = max(0, head - 24)
    excerpt = f"{'…' * bool(start)}{brief(right[start : head + 48], 48)}"
    return f"in the {read_message(new[at]).role} message [{at}], at “{excerpt}”", tail // 4 + estimate_tokens(later)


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
    calls: int = 0
    growth: int = 0
    finding: Finding | None = None


class TruncatedPrompts(Detector):
    def ended(self, call: CallView) -> None:
        reported = call.usage.input_tokens if call.kind == "model" and call.usage and not call.usage.parts else None
        if reported is None or reported < _SMALLEST_WINDOW:
            return
        plateau, earlier = call.notes.get("plateau"), call.earlier
        if plateau is None or earlier is None or not earlier.is_kept_whole or reported > plateau.reported * _FLAT:
            call.notes["plateau"] = _Plateau(call.seq, reported)
            return
        plateau.calls += 1
        plateau.growth += _billed_size(call.request.prompt[earlier.shared :])
        text = (
            f"the reported input has stayed at {max(plateau.reported, reported):,} tokens since call {plateau.seq}, "
            f"while the prompt grew by about {plateau.growth:,}"
        )
        if plateau.finding is not None:
            self.run.extend(plateau.finding, text, call.seq)
        elif plateau.calls > 1 and plateau.growth >= max(_SMALLEST_WINDOW, plateau.reported / 4):
            plateau.finding = self.run.report("truncated-prompt", "warning", text, plateau.seq, call.seq)


def _billed_size(messages: list[Json]) -> int:
    """Without reasoning, which providers drop from earlier turns."""
    parts = (part for raw in messages for part in read_message(raw).parts)
    return estimate_tokens([part.value for part in parts if part.kind in ("text", "call", "result")])
