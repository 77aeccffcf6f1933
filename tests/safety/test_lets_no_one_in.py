import contextlib
import itertools
import json
import socket
import struct

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from agdbg.sources.recording import recordings
from agent_hook.capture.pieces import PieceRedactor
from agent_hook.capture.redact import StreamRedactor
from agent_hook.capture.walk import capture
from agent_hook.control.expressions import FUNCTION_NAMES, Expression
from agent_hook.control.undecidable import TooCostly, Undecidable
from agent_hook.errors import Refused
from agent_hook.process.server import MAX_COMMAND_BYTES
from tests.programs import ONE_RUN, SHOP, source_of
from tests.provider import Provider, calls


def test_only_the_token_opens_the_socket_and_an_oversized_frame_is_refused_by_its_header(lab):
    program, client = lab.debug([SHOP, ONE_RUN])
    process = program.announcement()
    right = ("Authorization", f"Bearer {process.token}")
    for path, headers, status in (
        (f"/?token={process.token}", [], 401),
        ("/", [("Authorization", right[1][:-1])], 401),
        ("/", [("Authorization", "Bearer "), right], 401),
        ("/", [right, ("Origin", "null")], 403),
        ("/", [right, ("origin", "")], 403),
        ("/?offset=-1", [right], 400),
    ):
        with (
            pytest.raises(InvalidStatus) as refusal,
            connect(process.url + path, additional_headers=headers, proxy=None),
        ):
            pass
        assert refusal.value.response.status_code == status

    with socket.create_connection(("127.0.0.1", int(process.url.rpartition(":")[2]))) as raw:
        assert raw.getpeername()[0] == "127.0.0.1"
        raw.sendall(
            "GET /?offset=end HTTP/1.1\r\nHost: x\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
            f"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: {'A' * 22}==\r\n{': '.join(right)}\r\n\r\n".encode()
        )
        assert raw.recv(12) == b"HTTP/1.1 101"
        raw.sendall(struct.pack("!BBQ4x", 0x81, 0xFF, MAX_COMMAND_BYTES + 1))  # None of its payload is ever sent.
        assert struct.pack("!H", 1009) in b"".join(iter(lambda: raw.recv(4096), b""))
    assert client.at() == "before step triage" and len(program.stderr.splitlines()) == 1


BIG = {"args": {"text": "a" * 2**22, "rows": [{"n": n} for n in range(20_000)]}}


@pytest.mark.parametrize(
    "source",
    [
        "matches('a' * 99 + 'b', '(a|aa)+$')",
        "matches(args.text, 'a.*b.*c')",
        "matches('a', '((a{1000}){1000}){1000}')",
        f"matches('b', '{'(' * 30}a{')+' * 30}')",
        "[[0] * 99999] * 99999 == 0",
        "'%9999999999d' % 1",
        "round(1, -9999999999)",
        "int(args.text, 16)",
        "int('9' * 4000) * int('9' * 4000)",
        "str([" * 60 + "'\\\\'" + "])" * 60,
        f"str([{', '.join(['args.text'] * 150)}])",
        f"[{', '.join(['args.rows'] * 150)}]",
        "sorted(args.text)",
    ],
    ids=lambda source: source[:30],
)
def test_an_expression_that_would_run_away_is_stopped_with_the_reason(source):
    with pytest.raises(TooCostly):
        Expression(source).value(BIG)


def test_large_values_can_still_be_searched_and_python_that_reaches_further_is_not_an_expression():
    assert Expression("matches(args, '19999') and 'b' not in args.text and len(args.rows) % 2 == 0").test(BIG)
    for source in (
        "f'{1:9999999999}'",
        "1 << 9999999999",
        "(x for x in args)",
        "(lambda: 1)()",
        "str",
        "max(args, key=len)",
    ):
        with pytest.raises(Refused, match="column"):
            Expression(source)
    for source in ("name.upper", "name.__class__", "(1).real", "keys(args).append", "matches('a', '(?R)')"):
        with pytest.raises(Undecidable):
            Expression(source).value({"name": "a", "args": {}})


def test_a_runaway_condition_holds_and_says_why_and_a_runaway_filter_is_refused(lab):
    runaway = "matches('a' * 99 + name, '(a|aa)+$')"
    _, client = lab.debug([SHOP, ONE_RUN], f"tool refund if {runaway}")
    assert "takes more than" in client.debugger.hold.reason
    assert "takes more than" in client.refusal(f"filter {runaway}")


ATOMS = st.sampled_from(["0", "-1", "99999999999", "1e308", "'a'", "'%s('", "b'x'", "null", "args", "args.a", "name"])
EXPRESSIONS = st.recursive(
    ATOMS,
    lambda inner: st.one_of(
        st.builds("({} {} {})".format, inner, st.sampled_from([*"+-*/%<", "//", "==", "in", "and", "or"]), inner),
        st.builds("{}({})".format, st.sampled_from(FUNCTION_NAMES), st.lists(inner, max_size=3).map(", ".join)),
        st.builds(str.format, st.sampled_from(["({})[{}]", "({})[{}:]", "[{}, {}]", "{{{}: {}}}"]), inner, inner),
        st.builds("({}).{}".format, inner, st.sampled_from(["__class__", "format", "keys", "a"])),
    ),
    max_leaves=8,
)


@given(EXPRESSIONS)
def test_any_expression_gives_plain_data_or_a_reason(source):
    with contextlib.suppress(Undecidable):
        value = Expression(source).value({"args": {"a": [1, "b"]}, "name": "n"})
        assert "<" not in repr(value) and len(repr(value)) < 2**20


SECRETS = [
    ("sk-" + "Qz7" * 12, '{{"note": "use {} now"}}'),
    ("Qz7Qz7 Qz7", '{{"password": "{}", "n": 1}}'),
    ("AKIA" + "QZ77" * 4, "id {} and on"),
    *((prefix + "Qz7" * 12, "use {} now") for prefix in ("sk_live_", "ghp_", "hf_", "xoxb-", "AIza")),
    ("Qz7" * 12, "GET /v1?key={}&page=2"),
    ("Qz7Qz7Qz7", "postgres://ann:{}@db/x"),
    ("Qz7Qz7Qz7", "Authorization: Bearer {} next"),
    ("QzQzQzQz7", "then api_key: {}\n"),
    (f"eyJ{'Qz7' * 9}.{'Qz7' * 9}.{'Qz7' * 9}", "a jwt {}"),
]


def through_pieces(text, cuts):
    edges = sorted({0, len(text), *(cut % len(text) for cut in cuts)})
    chunks = [{"id": "call_1", "args": text[start:end]} for start, end in itertools.pairwise(edges)]
    redactor = PieceRedactor()
    return chunks, [each for chunk in chunks for each in redactor.feed(capture(chunk))] + redactor.flush()


@pytest.mark.parametrize("secret", SECRETS)
@settings(max_examples=30)
@example(cuts=list(range(200)))
@given(cuts=st.lists(st.integers(0, 999), max_size=40))
def test_a_credential_spread_over_the_fields_of_chunks_is_redacted_however_it_is_cut(secret, cuts):
    chunks, recorded = through_pieces(secret[1].format(secret[0]), cuts)
    assert len(recorded) == len(chunks) and {each["id"] for each in recorded} == {"call_1"}
    assert "Q" not in "".join(each["args"] for each in recorded)


@given(st.lists(st.integers(0, 999), max_size=40))
def test_chunks_without_a_credential_are_recorded_as_they_were(cuts):
    chunks, recorded = through_pieces('{"url": "https://a.example:8/b", "max_tokens": 5, "note": "sk-learn: ok"}', cuts)
    assert recorded == chunks


@pytest.mark.parametrize("before", range(4070, 4096, 5))
def test_a_stream_without_spaces_is_not_cut_inside_a_credential(before):
    text, redactor = f'{"," * before}"{SECRETS[0][0]}",', StreamRedactor()
    assert "Q" not in "".join(redactor.feed(text[n : n + 4]) for n in range(0, len(text), 4)) + redactor.flush()


STREAMING = source_of("safety/programs/streamed_secrets.py")


def test_no_piece_of_a_streamed_credential_or_of_a_name_the_user_added_reaches_disk_or_wire(lab):
    pytest.importorskip("openai")
    key = "sk-" + "Qz7" * 12
    provider = lab.enter_context(Provider([calls(("log_in", {"note": key}))]))
    program = lab.start(STREAMING, env=provider.env | {"THE_KEY": key, "AGDBG_REDACT": "pin"})
    program.printed("To attach")
    process, wire = program.announcement(), b""
    with connect(process.url, additional_headers={"Authorization": f"Bearer {process.token}"}, proxy=None) as socket_:
        while b'"caught_up":true' not in wire:
            wire += socket_.recv(decode=False)
    for data in (wire, recordings()[0].read_bytes()):
        assert b"log_in" in data and b'"max_tokens":5' in data
        assert [line for line in data.splitlines() if any(part in line for part in (b"Qz7", b"z7Q", b"7Qz"))] == []
    assert json.loads(wire[wire.rindex(b'{"type":"status"') :])["holds"]
