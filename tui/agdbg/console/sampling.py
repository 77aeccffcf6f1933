"""Asking a held request many times, and going on with one of the replies."""

from agdbg.console.debugger import Debugger, Need
from agdbg.console.registry import Reply, command, whole_number
from agdbg.model.entries import Entry
from agdbg.model.samples import Samples, attempts
from agdbg.text import units
from agdbg.text.safe import styled
from agdbg.text.tallies import label, tally_lines
from agdbg.text.usage import dollars
from agent_hook.errors import Refused
from agent_hook.protocol.commands import MOST_SAMPLES, Pick, TakeSamples
from agent_hook.protocol.conversation import estimate_tokens
from agent_hook.protocol.events import Hold, Usage
from agent_hook.protocol.pricing import price_of
from agent_hook.protocol.values import Json

MOST_UNASKED = 20
_LIKELY_REPLY_TOKENS = 300


def is_at_model(debugger: Debugger) -> bool:
    return debugger.hold is not None and debugger.hold.subject == "model"


def held_model_call(debugger: Debugger, word: str) -> tuple[Hold, Entry]:
    hold, source = debugger.require_hold(), debugger.source
    if hold.subject != "model":
        raise Refused(f"{word} is for a model call, and this hold is at {hold.subject} {hold.name}; try `break model`")
    if (entry := source.history.entry(hold.call)) is None:
        raise Refused(f"{word} reads the recording, which lacks this call")
    return hold, entry


def _likely_cost(hold: Hold, count: int, models: list[str]) -> str:
    usage = Usage(
        input_tokens=estimate_tokens(hold.values.get("args")),
        output_tokens=estimate_tokens(hold.values["result"]) if "result" in hold.values else _LIKELY_REPLY_TOKENS,
    )
    prices = {model: price_of(usage, model, None) for model in models}
    unknown = [model for model, price in prices.items() if price is None]
    cost = f"no price is known for {unknown[0]}" if unknown else dollars(count * sum(filter(None, prices.values())))
    return f"about {units.count((usage.tokens or 0) * count * len(models))} tokens, {'and ' * bool(unknown)}{cost}"


async def take_samples(debugger: Debugger, text: str) -> Reply:
    number, *named = text.split()
    count, models = whole_number(number, "the N of `retry N [MODEL…]`"), list(dict.fromkeys(named))
    hold, entry = held_model_call(debugger, "`retry N`")
    source, total = debugger.source, count * max(1, len(models))
    if not 1 <= total <= MOST_SAMPLES:
        raise Refused(f"one command takes from 1 to {MOST_SAMPLES} samples")
    if total > MOST_UNASKED:
        asked_for = hold.values.get("args", {}).get("model")
        cost = _likely_cost(hold, count, models or [asked_for if isinstance(asked_for, str) else hold.name])
        if not await debugger.frontend.confirm(f"This sends {total} requests: {cost}."):
            return Reply.of("nothing was sent")
    ack = await source.request(TakeSamples(hold.id, count, models))
    samples = Samples(source.history, entry)
    return Reply([*tally_lines(samples), *Reply.of_ack(ack).lines[1:]], _as_data(samples))


def _as_data(samples: Samples) -> Json:
    return [
        {
            "model": tally.model,
            "tokens": tally.spending.tokens,
            "cost": None if tally.spending.unpriced_models() else tally.spending.known_cost,
            "replies": [
                {
                    "pick": None if samples.latest[outcome].error else samples.numbers[outcome],
                    "count": count,
                    "does": label(outcome.group),
                    "seq": samples.latest[outcome].entry.seq,
                }
                for outcome, count in tally.counts.most_common()
            ],
        }
        for tally in samples.tallies
    ]


def _has_samples(debugger: Debugger) -> bool:
    entry = debugger.source.entry_of(debugger.hold) if debugger.hold and is_at_model(debugger) else None
    return entry is not None and any(each.has_samples for attempt in attempts(entry) for each in attempt.children)


@command("change", "pick [N]", key="P", applies=_has_samples, asks=True, needs=Need.HISTORY)
async def pick(debugger: Debugger, text: str) -> Reply:
    """Go on with one of the replies that `retry N` got. Alone, it offers them as a list."""
    hold, entry = held_model_call(debugger, "`pick`")
    samples = Samples(debugger.source.history, entry)
    outcomes = list(samples.numbers)
    if not outcomes:
        raise Refused("there is no reply to pick; `retry 10` asks for ten")
    if text:
        index: int | None = whole_number(text, "the N of `pick N`") - 1
    else:
        options = [(str(number), label(outcome, 300)) for outcome, number in samples.numbers.items()]
        index = await debugger.frontend.choose("Pick", "The run goes on with this reply.", options)
    if index is None:
        return Reply.of("nothing was picked")
    if not 0 <= index < len(outcomes):
        raise Refused(f"there is no reply {text}; they are numbered up to {len(outcomes)}")
    sample = samples.latest[outcomes[index]]
    if sample.error is not None:
        raise Refused(f"reply {index + 1} cannot be picked: {sample.error.message}")
    ack = await debugger.source.request(Pick(hold.id, sample.entry.seq))
    debugger.released(hold)
    return Reply.of_ack(ack, styled(f": {label(outcomes[index])}"))
