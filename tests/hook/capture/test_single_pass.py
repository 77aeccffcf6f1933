"""The quick ways to capture and to search give exactly what the thorough ones do."""

import collections
import dataclasses
import datetime
import decimal
import enum
import random

import msgspec
import pydantic
import pytest

from agent_hook.capture import cues, redact, secret_names
from agent_hook.capture.named_secrets import before_values, named_secrets
from agent_hook.capture.walk import capture, single_pass, walk
from agent_hook.codec.describing import describe_passed, describe_types
from agent_hook.protocol.deltas import apply, delta
from agent_hook.protocol.identity import not_identical
from agent_hook.protocol.values import REDACTED, is_whole
from tests.hook.capture.test_list_changes import change, some_member
from tests.hook.capture.test_redact import KEY, TEXTS

NAME_CUES = cues.CueFinder(dict.fromkeys([b"key", b"token", b"pass"], b""))
RANDOM = "Zq8vN2" + "kLm4Xp7RtY9wBc3DfG5hJs6KaE"


class Model(pydantic.BaseModel, extra="allow"):
    content: object


@dataclasses.dataclass
class Record:
    content: object
    token: object = None


class Plain:
    def __init__(self, content):
        self.content = content


class Name(enum.StrEnum):
    PASSWORD = "password"
    NAME = "name"


class Text(str):
    pass


class Number(int):
    pass


HARMLESS = [
    0, -1, True, None, 1.5, "", "text", "größer als", "a keyboard's author", "https://example.com/task-list", "é" * 300,
    "hunter22", RANDOM, 2**63, -(2**63), float("nan"), float("inf"), decimal.Decimal("1.5"), datetime.date(2020, 1, 2),
]  # fmt: skip
SUSPECT = [
    "password", "--api-key", "Authorization", "default_header", "key", "a\ud800", Name.PASSWORD, Text(KEY), Number(7),
    b"cookie", "a\0password", f"a\0pwd={RANDOM}", f"{'long ' * 60}{KEY}", *(text for text, _ in TEXTS[:8]),
]  # fmt: skip
KEYS = ["a", "b", "name", "value", "author", "key", "logprob", "max_tokens", 1, "1", (1, "a"), None, Name.NAME]
SUSPECT_KEYS = ["token", "password", "pwd", "auth", "$tag", KEY, "k\ud800", Name.PASSWORD, Text("secret")]


def some_value(chance, depth=3):
    if not depth or chance.random() < 0.3:
        return chance.choice(SUSPECT if chance.random() < 0.12 else HARMLESS)
    members = [some_value(chance, depth - 1) for _ in range(chance.randrange(4))]
    named = {chance.choice(SUSPECT_KEYS if chance.random() < 0.12 else KEYS): each for each in members}
    return chance.choice([
        named, named, named, members, members, [members, members], tuple(members), collections.OrderedDict(named),
        collections.deque(members), {each for each in members if type(each) in (str, int)}, Model(content=members),
        Record(named, *members[:1]), Plain(members),
    ])  # fmt: skip


def test_a_single_pass_gives_what_a_walk_does_or_gives_up():
    chance, seen = random.Random(0), collections.Counter()
    for _ in range(4000):
        value = some_value(chance)
        value = value if chance.random() < 0.5 and not isinstance(value, str | bytes) else [value]
        once, walked = single_pass(value), walk(value)
        if once is not None:
            assert (repr(once.json), once.size) == (repr(walked.json), walked.size)
            assert describe_passed(value, once) == describe_types(value, walked.json)
            seen["encoded"] += once.encoded is not None
            seen["records"] += once.encoded is not None and not once.is_plain
        seen[once is not None, is_whole(walked.json)] += 1
    assert seen[True, True] > 2000 and seen[False, False] > 300 and seen[True, False] > 10
    assert seen["encoded"] > 500 and seen["records"] > 50


def test_no_escape_in_an_encoding_hides_a_credential_or_its_name():
    chance, redacted = random.Random(0), 0
    odd = ["\n", "\t", "\x1b", "\0", '"', "\\", "/", " ", "é", "İ", "K", "\u2028", "s", "n"]
    for text in [*(text for text, _ in TEXTS), "password", "api_keys", "--token"] * 20:
        for place in chance.sample(range(len(text) + 1), 2):
            text = text[:place] + chance.choice(odd) + text[place:]
        for value in ([text, RANDOM], {text: RANDOM}):
            walked = walk(value).json
            assert capture(value) == walked
            redacted += walked != value
    assert redacted > 500


def test_a_long_key_that_many_dicts_share_is_not_encoded_for_each(monkeypatch):
    encoded = []
    monkeypatch.setattr("agent_hook.capture.single_pass.encode", encoded.append)
    key = "k" * 100_000
    assert single_pass([{key: number} for number in range(20)]) is None and not encoded


def test_what_another_thread_adds_just_before_a_value_is_encoded_is_still_captured(monkeypatch):
    value = {"note": "a"}

    def late(given):
        value["note"] = KEY.encode()  # Which msgspec would spell in base64.
        return msgspec.json.encode(given)

    monkeypatch.setattr("agent_hook.capture.single_pass.encode", late)
    assert capture(value)["note"]["value"] == REDACTED


def test_a_secret_that_another_thread_removes_once_it_is_encoded_is_not_recorded(monkeypatch):
    value = {"note": "a", "password": "hunter22"}
    monkeypatch.setattr("agent_hook.capture.single_pass.has_no_cue", lambda encoded: not value.pop("password"))
    assert capture(value) == {"note": "a"}


@pytest.mark.parametrize(
    "change",
    [
        lambda value: value["rows"].append(1),
        lambda value: value["rows"].__setitem__(0, True),
        lambda value: value.update(renamed=value.pop("last")),
        lambda value: value["last"].insert(0, value["rows"].pop()),
    ],
)
@pytest.mark.parametrize("text", ["short", "long " * 60])
def test_a_watched_value_shows_each_change(change, text):
    value = {"text": text, "rows": [1, 2], "last": [3]}
    once = single_pass(value)
    once.watch()
    assert once.has_same_members()
    change(value)
    assert not once.has_same_members() and once.json == {"text": text, "rows": [1, 2], "last": [3]}


def test_a_key_that_was_found_harmless_is_redacted_once_the_user_names_it(lab):
    source = """
        import agent_hook
        from agent_hook.capture.walk import capture
        print(capture({"sort_key": "a"}), capture({"sort_key": "a"}))
        agent_hook.listen(redact=["sort_key"])
        print(capture({"sort_key": "a"}))
    """
    assert lab.start([source]).finish() == f"{{'sort_key': 'a'}} {{'sort_key': 'a'}}\n{{'sort_key': '{REDACTED}'}}\n"


def test_a_name_of_the_users_own_is_found_however_its_words_are_divided(lab):
    source = """
        import agent_hook
        from agent_hook.capture.walk import capture
        capture({"user_id": "a"})
        agent_hook.listen(redact=["userid"])
        print(capture([{"user_id": "a"}]), capture(["--user-id", "b"]))
    """
    assert lab.start([source]).finish() == f"[{{'user_id': '{REDACTED}'}}] ['--user-id', '{REDACTED}']\n"


@pytest.mark.parametrize("shortest_long_text", [1, 100])
def test_every_cue_is_found_even_inside_another_or_across_two_parts(monkeypatch, shortest_long_text):
    monkeypatch.setattr(cues, "_CHUNK", 16)
    monkeypatch.setattr(cues, "SHORT_TEXT", shortest_long_text)
    chance = random.Random(0)
    for _ in range(200):
        words = {"".join(chance.choices("abc", k=chance.randint(1, 5))).encode() for _ in range(8)}
        text = "".join(chance.choices("abc ", k=50)).encode()
        expected = {word: [at for at in range(50) if text.startswith(word, at)] for word in words if word in text}
        assert cues.CueFinder(dict.fromkeys(words, b"")).places(text) == (expected, 50)


def test_no_place_that_is_passed_over_has_a_named_secret():
    chance, counts = random.Random(0), collections.Counter()
    pieces = [
        "key",
        "token",
        "password",
        "name",
        "value",
        "_",
        "-",
        " ",
        "  ",
        "=",
        ": ",
        '"',
        "'",
        ",",
        "\n",
        "\\",
        ">",
    ]
    pieces += [RANDOM, RANDOM, '"name": "', '", "value": "', "<", "é", " --"]
    for _ in range(3000):
        text = "a keyboard " * chance.choice([0, 20]) + "".join(chance.choices(pieces, k=12))
        lower = cues.folded(text)
        for cue, places in NAME_CUES.places(lower)[0].items():
            kept, spans = before_values(lower, cue, places), list(named_secrets(text, lower, cue, places))
            assert list(named_secrets(text, lower, cue, kept)) == spans
            counts.update(found=len(spans), passed_over=len(places) - len(kept))
    assert counts["found"] > 50 and counts["passed_over"] > 1000


def test_no_cue_that_is_passed_over_for_what_follows_it_begins_a_secret(monkeypatch):
    chance = random.Random(0)
    words = [cue.decode() for cue in secret_names.cues] + ["api", "Api", "db", "default", "name", "value", "Value"]
    words += ["s", "it", "or", "board", "word", "Word", "ential", "orization", "phrase", "Json", "is", "2", "é"]
    marks = ["", "", "", "", "_", "-", " ", " ", " --", "=", ": ", '": "', '", "', "\n", "\t", "<", ">", "%3D"]
    texts = [text for text, _ in TEXTS]
    for _ in range(4000):
        name = "".join(chance.choice(marks[:9]) + chance.choice(words) for _ in range(chance.randint(1, 3)))
        texts += [name, f"{name}{chance.choice(marks)}{chance.choice([RANDOM, KEY])}{chance.choice(marks)}"]

    def verdicts():
        secret_names.secrecy_of.cache_clear()
        return [(redact.redact(text), redact.is_secret_name(text)) for text in texts]

    quick, clean = verdicts(), {text for text in texts if redact.secret_names_among(set(), [text]) == ()}
    with monkeypatch.context() as patch:
        patch.setattr(redact, "_finder", cues.CueFinder(dict.fromkeys(redact._finder._sequels, b"")))
        patch.setattr(secret_names, "sequel_of", lambda cue: b"")
        thorough = verdicts()
    secret_names.secrecy_of.cache_clear()
    assert quick == thorough
    harmless = {text for text, verdict in zip(texts, thorough, strict=True) if verdict == (text, False)}
    assert clean <= harmless and len(texts) - len(harmless) > 1000
    assert sum(bool(redact._finder.search(cues.folded(text))) for text in clean) > 100


def test_long_sequences_differ_where_their_items_do():
    chance = random.Random(0)
    for _ in range(200):
        old = [[] for _ in range(chance.randrange(600))]
        new = [*old[: chance.choice([None, 300])], *[1] * chance.randrange(3)]
        for position in chance.sample(range(len(new)), min(len(new), chance.randrange(4))):
            new[position] = []
        expected = [7 + at for at, (one, other) in enumerate(zip(old, new, strict=False)) if one is not other]
        assert list(not_identical(old, new, 7)) == expected


@pytest.mark.parametrize("seed", range(4))
def test_a_long_dict_and_a_set_are_captured_as_a_fresh_walk_would_whatever_changes_in_them(seed):
    chance = random.Random(seed)
    state = {"rows": {f"row {n}": some_member(chance) for n in range(50)}, "seen": set(map(str, range(40)))}
    shadow, watched = walk(state), 0
    for _ in range(100):
        for _ in range(chance.randrange(3)):
            change(state["rows"], chance)
        if chance.random() < 0.2:
            state["seen"] ^= {chance.choice(["1", "new", KEY, 7])}
        before, shadow = shadow, walk(state, shadow)
        assert repr(shadow.json) == repr(capture(state)) == repr(apply(before.json, delta(before.json, shadow.json)))
        assert shadow.size == walk(state).size
        rows = [each.source for each in shadow.nested["rows"].nested.values() if type(each.source) in (dict, list)]
        assert all(shadow.has_any_of({id(row)}) for row in rows[-3:] + rows[:3]) and not shadow.has_any_of({id(rows)})
        watched += shadow.nested["rows"].changes is not None
    assert watched > 25
