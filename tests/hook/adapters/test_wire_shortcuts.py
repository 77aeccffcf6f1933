"""The short ways for a long stream and a long conversation give what the plain ones would."""

import json

import pytest

from agent_hook.adapters.wire.request_bodies import parsed_body
from agent_hook.codec.transcripts import Transcript, kept_chunks

KEY = "sk-" + "a1B2" * 10


def entries_for(texts):
    events = [{"id": "c", "number": at, "choices": [{"delta": {"content": text}}]} for at, text in enumerate(texts)]
    events[200] |= {"usage": {"prompt_tokens": 1}}
    transcript = Transcript()
    for event in events:
        transcript.add_json(event)
    return events, transcript.entries()


def test_a_long_stream_comes_back_chunk_for_chunk():
    events, entries = entries_for([None if at == 290 else f" word{at}" for at in range(400)])
    assert [each["value"] for each in kept_chunks(entries)] == events


@pytest.mark.parametrize("at", [50, *range(120, 135), 195])
@pytest.mark.parametrize("size", [4, len(KEY)])
def test_a_credential_is_not_kept_wherever_a_batch_of_chunks_ends(at, size):
    pieces = [KEY[start : start + size] for start in range(0, len(KEY), size)]
    _, entries = entries_for([*["word "] * at, *pieces, *[" word"] * 200])
    assert "a1B2" not in json.dumps(entries) and "2a1B" not in json.dumps(entries)


def test_a_body_reads_the_same_whatever_came_before_it():
    one, two, three = ({"role": "user", "content": text} for text in ("1", '2"],', "né"))
    histories = [[], [one], [one, two], [one, two], [one, three], [three, one, two], [1], [12], [[1]], [[1], 2], "Hi"]
    for messages in histories:
        for spacing in ({}, {"indent": 1}, {"separators": (",", ":")}):
            body = {"model": "m", "messages": messages, "temperature": 0.5}
            assert parsed_body(json.dumps(body, **spacing).encode()) == body
    first, second = (parsed_body(json.dumps({"messages": each})) for each in ([one], [one, two]))
    assert first["messages"][0] is second["messages"][0]
    assert (parsed_body(b"a=b"), parsed_body(b'{"messages": ["\\ud800"]}')) == (None, {"messages": ["\ud800"]})
