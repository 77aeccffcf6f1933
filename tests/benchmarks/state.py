"""Large states: a conversation that grows to 2,000 messages of 1 KB, and two that do not change.

Beside an unchanged state, a tool returns a small dict; the figure is the best of 9 batches. The state is checked before
and after each call, so that a change is credited to the right one, and a check costs about one and a half encodings.

Before each snapshot, one message is added and an old one is edited in place, and the recording must hold every edit.
That figure is the median of 50. The recorded run makes 1,000 model calls, each with the whole history as its prompt.
"""

import copy
import itertools
import json
import statistics

import msgspec

from tests.benchmarks import payloads
from tests.benchmarks.measuring import Row, cpu_seconds, in_child

MESSAGES = 2000
UNCHANGED = {
    "a dict of 1,000 rows": lambda: {f"customer-{row['id']}": row for row in payloads.rows(0)},
    "a set of 10,000 URLs": lambda: {f"https://example.com/articles/{n}?page={n % 7}" for n in range(10_000)},
}


def text(number):
    return payloads.prose(number, 1000)


def message(number, kind):
    if kind == "dicts":
        return {"role": "assistant" if number % 2 else "user", "content": text(number)}
    from langchain_core.messages import AIMessage, HumanMessage

    return (AIMessage if number % 2 else HumanMessage)(text(number), id=f"message-{number}")


def snapshot_seconds(kind):
    """Each snapshot follows one new message and one edit in place, deep in the history. All must be caught."""
    import agent_hook

    agent_hook.listen()
    messages = [message(number, kind) for number in range(MESSAGES - 50)]
    ours, theirs = [], []
    with agent_hook.run("benchmark", state={"messages": messages}):
        for number in range(MESSAGES - 50, MESSAGES):
            messages.append(message(number, kind))
            edited = messages[number * 7 % 1900]
            (edited if kind == "dicts" else vars(edited))["content"] = f"edit {number}"
            ours.append(cpu_seconds(agent_hook.snapshot))
            theirs.append(cpu_seconds(lambda: copy.deepcopy(messages)))
    recorded = recording().read_text()
    assert all(f'"edit {number}"' in recorded for number in range(MESSAGES - 50, MESSAGES))
    return statistics.median(ours), statistics.median(theirs)


def beside_state_seconds(kind):
    import agent_hook

    agent_hook.listen()
    state, numbers = {"known": UNCHANGED[kind](), "goal": "Find the order."}, itertools.count()
    find_order = agent_hook.tool(payloads.small_dict)
    works = lambda: find_order(next(numbers)), lambda: msgspec.json.encode(state)
    with agent_hook.run("benchmark", state=state):
        return list(map(min, *([cpu_seconds(work, times=20) for work in works] for _ in range(9))))


def recording_bytes():
    import agent_hook

    agent_hook.listen()
    messages = []
    ask = agent_hook.model(lambda messages: message(len(messages), "dicts"), name="ask")
    with agent_hook.run("benchmark", state={"messages": messages}):
        while len(messages) < MESSAGES:
            messages.append(message(len(messages), "dicts"))
            messages.append(ask(messages))
    return recording().stat().st_size, len(json.dumps({"messages": messages}))


def recording():
    from agdbg.sources.recording import recordings

    return recordings()[-1]


def rows():
    for kind in UNCHANGED:
        yield Row(f"A call beside an unchanged state, {kind}", *in_child(beside_state_seconds, kind), "encoding it", 3)
    for kind in ("dicts", "LangChain messages"):
        yield Row(f"A snapshot of 2,000 {kind}", *in_child(snapshot_seconds, kind), "`copy.deepcopy`", 0.25)
    yield Row("The recording of that run, with prompts", *in_child(recording_bytes), "its final state's JSON", 3, "B")
