import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_hook.errors import Refused
from agent_hook.protocol import commands, events
from agent_hook.protocol.decoding import decode_line
from agent_hook.protocol.paths import format_path, parse_path, split_path
from agent_hook.protocol.printable import printable
from agent_hook.protocol.replies import read_usage


def test_an_event_is_one_small_json_object():
    start = events.Start(seq=4, time=1.5, call=1, kind="tool", name="refund", args={"amount": 9})
    line = msgspec.json.encode(start)
    assert msgspec.json.decode(line) == {
        "type": "start", "seq": 4, "time": 1.5, "call": 1, "kind": "tool", "name": "refund", "args": {"amount": 9},
    }  # fmt: skip
    assert decode_line(line) == start


def test_what_a_newer_hook_adds_is_kept_or_ignored():
    unknown = decode_line(b'{"type": "teleport", "seq": 3, "call": 1, "to": "mars"}')
    assert unknown == events.Unknown(seq=3, call=1, name="teleport", fields={"to": "mars"})
    assert decode_line(b'{"type": "emit", "name": "x", "colour": 1}') == events.Emit(name="x")


def test_a_request_names_its_command():
    request = msgspec.json.decode(
        b'{"id": 1, "command": {"type": "resume", "how": "step", "hold": 2}}', type=commands.Request
    )
    assert request.command == commands.Resume("step", 2)


@given(st.lists(st.text(min_size=1) | st.integers(-5, 99), max_size=4))
def test_a_printed_path_parses_back(parts):
    assert parse_path(format_path(["state", *parts])) == ("state", *parts)


def test_a_path_ends_where_its_value_begins():
    assert split_path("args.items[0]['a b'] [1, 2]") == (("args", "items", 0, "a b"), "[1, 2]")
    with pytest.raises(Refused, match="column 7"):
        split_path("args.a[oops] 1")


@given(st.text(st.characters(exclude_categories=())))
def test_printable_text_has_no_control_characters(text):
    shown = printable(text)
    assert not any(ord(each) < 32 or 0x7F <= ord(each) <= 0x9F for each in shown)
    assert shown.encode().decode() == printable(shown)


@pytest.mark.parametrize(
    ("reply", "tokens"),
    [
        ({"usage": {"prompt_tokens": 5, "completion_tokens": 2}}, 7),
        ({"usage": {"input_tokens": 5, "cache_read_input_tokens": 100, "output_tokens": 2}}, 107),
        ({"usage_metadata": {"input_tokens": 5, "output_tokens": 2}}, 7),
    ],
)
def test_usage_is_read_from_each_provider_shape(reply, tokens):
    assert read_usage(reply).tokens == tokens


def test_missing_usage_is_unknown_rather_than_zero():
    assert read_usage({"usage": None}) is None
