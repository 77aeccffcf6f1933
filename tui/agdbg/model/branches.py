"""Which two states to compare. A subgraph has states of its own, which are never held against those beside it."""

import bisect

from agdbg.model.entries import CALL_KINDS, NOW, Entry, Run, StateRecords, seq_of
from agdbg.model.history import History
from agdbg.model.loops import is_loop
from agdbg.model.plumbing import is_wrapper
from agent_hook.findings.conversations import shared_start
from agent_hook.protocol.nesting import nearest
from agent_hook.protocol.values import Json, same

_STATES_SEARCHED = 64
_REPEATS_PASSED = 8


def _branches_around(run: Run, entry: Entry | None) -> list[StateRecords]:
    """The states of each subgraph that the entry is in, from the inside out, and then the run's own."""
    if run.own_states is None:
        return [run.states]
    inner = [each.states for each in entry.lineage() if each.states and each.run is run] if entry else []
    return [*inner, run.own_states]


def _index(states: StateRecords, seq: int) -> int:
    return bisect.bisect_right(states.seqs, seq) - 1


def moment_seen(run: Run, entry: Entry | None, seq: int) -> int:
    """A moment at which the run's latest state is the one that the entry saw at `seq`. Usually that is `seq`."""
    if (asked := _own_prompt(run, entry, seq)) and not run.has_state_at(seq):
        return asked
    if run.own_states is None or entry is None or run.has_state_at(seq):
        return seq
    for states in _branches_around(run, entry):
        if (index := _index(states, seq)) >= 0:
            return seq if states.seqs[index] == run.states.seqs[run.state_index(seq)] else states.seqs[index]
    return seq


def last_change(run: Run, seq: int, *, inherits: bool = False) -> tuple[int, int]:
    """The latest state as of `seq`, after the one that it was made from.

    A subgraph's first is made from nothing, or if it `inherits` from the state of the graph around it.
    """
    if (index := run.state_index(seq)) < 0:
        return 0, seq
    latest = run.states[index]
    has_begun = False
    for states in _branches_around(run, latest.writer):
        index = _index(states, latest.seq)
        is_own = index >= 0 and states.seqs[index] == latest.seq
        has_begun |= is_own
        if has_begun and index - is_own >= 0:
            return states.seqs[index - is_own], latest.seq
        if has_begun and not inherits:
            break
    return 0, latest.seq


def in_one_conversation(history: History, run: Run, first: int, second: int) -> tuple[int, int]:
    """Where the state is only the latest prompt, and several loops share the run: from a state that it goes on from."""
    now = prompt_at(history, run, second) if run.is_interleaved and first else None
    if now is None:
        return first, second
    earlier = run.states.seqs[max(0, run.state_index(first) - _STATES_SEARCHED) : run.state_index(first)]
    prompts = {seq: prompt_at(history, run, seq) or [] for seq in [first, *reversed(earlier)]}
    starts = (seq for seq, prompt in prompts.items() if prompt and shared_start(prompt, now) == len(prompt) < len(now))
    return max(starts, key=lambda seq: len(prompts[seq]), default=0), second


def prompt_at(history: History, run: Run, seq: int) -> list[Json] | None:
    """The state's messages, if the run has no state of its own."""
    state = None if run.state_is in ("shared", "published") else history.state(run, seq)
    is_prompt = isinstance(state, dict) and state.keys() == {"messages"} and isinstance(state["messages"], list)
    return list(state["messages"]) if state and is_prompt else None


def _own_prompt(run: Run, entry: Entry | None, seq: int) -> int | None:
    """In a loop, the latest state may be the prompt of another. Returns the moment of its own."""
    loop = nearest(entry, is_loop) if run.is_interleaved and run.state_is == "implied" else None
    if loop is None or loop.run is not run:
        return None
    begun = reversed(range(bisect.bisect_right(loop.children, seq, key=seq_of)))
    return next((loop.children[at].seq for at in begun if loop.children[at].kind == "model"), None)


def shown_change(history: History, run: Run, entry: Entry | None, seq: int) -> tuple[int, int]:
    """Like `change_around`, past a state that only repeats the one before it, or has its keys in another order."""
    first, second = in_one_conversation(history, run, *change_around(run, entry, seq))
    for _ in range(_REPEATS_PASSED):
        if not first or not same(history.state(run, first), history.state(run, second)):
            break
        first = in_one_conversation(history, run, *last_change(run, first))[0]
    return first, second


def change_around(run: Run, entry: Entry | None, seq: int) -> tuple[int, int]:
    """The two moments to compare for an entry: around the change that it made, or else the last one that it saw."""
    has_work = entry is not None and (entry.kind in CALL_KINDS or entry.kind == "group")
    if entry is not None and has_work and seq == entry.seq and not _own_prompt(run, entry, seq):
        step, writers = entry.parent, [entry]
        if step is not None and step.kind == "step" and is_wrapper(step.name):  # It has no row of its own.
            writers.insert(len(step.children) > 1, step)
        if made := next(filter(None, (_change_by(run, writer) for writer in writers)), None):
            return made
    return last_change(run, moment_seen(run, entry, seq))


def _change_by(run: Run, entry: Entry) -> tuple[int, int] | None:
    around, end = list(entry.lineage()), entry.end_seq or NOW
    # A graph applies a step's update only once the step, and those beside it, have ended.
    states = _branches_around(run, entry.parent)[0]
    after = _index(states, end) + 1
    later = [states[index] for index in range(after, min(after + _STATES_SEARCHED, len(states)))]
    if late := next((each for each in later if each.writer is entry), None):
        return last_change(run, late.seq)
    if entry.states and entry.run is run:
        first, last = entry.states.seqs[0], entry.states.seqs[-1]
        return (first, last) if first < last else last_change(run, last)
    indexes = range(after - 1, _index(states, entry.seq), -1)[:_STATES_SEARCHED]
    meanwhile = [states[index] for index in indexes]
    credited = [] if run.is_interleaved else around
    own = [each for each in meanwhile if each.writer in credited or entry in each.writer.lineage()]
    if not own:  # What parallel steps add to one key is the work of the graph.
        is_shared = entry.kind == "step" and is_wrapper(entry.name)
        return next((last_change(run, each.seq) for each in later if is_shared and each.writer in around), None)
    if len(own) < len(meanwhile):  # Calls beside it wrote to the same state.
        return last_change(run, own[0].seq)
    return moment_seen(run, entry, entry.seq), own[0].seq
