import base64
import random

import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_hook.capture.redact import StreamRedactor, redact, redact_command_line
from agent_hook.capture.walk import capture
from agent_hook.protocol.values import REDACTED

R = "‹redacted›"
KEY = "sk-" + "Ab1" * 12
TEXTS = [
    (f"bad key {KEY}, sorry", f"bad key {R}, sorry"),
    ("postgres://ann:hunter2@db/x", f"postgres://ann:{R}@db/x"),
    ("GET /v1?api_key=abc123&page=2", f"GET /v1?api_key={R}&page=2"),
    ("Authorization: Bearer abc.def.123 next", f"Authorization: Bearer {R} next"),
    ("Authorization: Basic dXNlcjpwYXNz", f"Authorization: Basic {R}"),
    (f"a\\n{KEY} \x1b[32m{KEY} 是{KEY} x%3D{KEY}", f"a\\n{R} \x1b[32m{R} 是{R} x%3D{R}"),
    ("A=1\\nTOKEN=hunter22", f"A=1\\nTOKEN={R}"),
    ("Authorization: token hunter22", f"Authorization: token {R}"),
    ('Authorization: Digest user="a", response="b"', f"Authorization: Digest {R}"),
    ("A=1\nDB_PASSWORD=ab(c&d;e\nB=2", f"A=1\nDB_PASSWORD={R}\nB=2"),
    ('{"auth": "abc123", "password": 24242424}', f'{{"auth": "{R}", "password": {R}}}'),
    ('{"extra_headers": {"X-Mine": "abc"}}', f'{{"extra_headers": {{{R}}}}}'),
    ('[{"name": "DB_PASSWORD", "value": "abc"}]', f'[{{"name": "DB_PASSWORD", "value": "{R}"}}]'),
    ("mysql -u root -phunter2 -P3306 shop", f"mysql -u root -p{R} -P3306 shop"),
    ("user:ann password:hunter22 role:password:reset", f"user:ann password:{R} role:password:reset"),
    ("curl -s -u ann:hunter2 localhost", f"curl -s -u ann:{R} localhost"),
    ("X-Api-Key: abcdefgh", f"X-Api-Key: {R}"),
    ('{"password": "two words", "user": "ann"}', f'{{"password": "{R}", "user": "ann"}}'),
    ('"{\\"token\\": \\"abc123\\"}"', f'"{{\\"token\\": \\"{R}\\"}}"'),
    ("Client(api_key='abc', max_tokens=5)", f"Client(api_key='{R}', max_tokens=5)"),
    ('Chat(api_key=SecretStr("abc"))', f'Chat(api_key=SecretStr("{R}"))'),
    ('os.environ.get("DB_PASSWORD", "hunter2")', f'os.environ.get("DB_PASSWORD", "{R}")'),
    ("os.getenv('API_KEY', 'hunter2')", f"os.getenv('API_KEY', '{R}')"),
    ("OPENAI_API_KEY=abc app --token xyz789", f"OPENAI_API_KEY={R} app --token {R}"),
    (
        "-----BEGIN PRIVATE KEY-----\n" + "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC\n" * 9 + "-----END PRIVATE KEY----- ok",
        f"-----BEGIN PRIVATE KEY-----{R}-----END PRIVATE KEY----- ok",
    ),
]


@pytest.mark.parametrize(("text", "clean"), TEXTS)
def test_only_the_credential_is_replaced(text, clean):
    assert redact(text) == clean


@pytest.mark.parametrize(
    "text",
    [
        "max_tokens=500 and next_page_token=abc",
        "the secret: patience is key",
        'API_KEY=os.getenv("API_KEY")',
        '{"password": {"type": "string"}, "token": 15}',
        "def login(token: Optional[str], password=None): f(password=password)",
        "use scikit's sk-learn-compatible-estimator-interface",
        "the bearer of bad news at http://localhost:8000/a@b",
    ],
)
def test_the_agents_own_text_is_left_alone(text):
    assert redact(text) is text


def test_keys_match_whole_names_in_any_spelling():
    secret = {"X-API-Key": "a", "apiKey": "b", "db_password": 1234, "GITHUB_TOKEN": "c", "secret": {"value": "d"}}
    kept = {"max_tokens": 5, "tokens": ["a"], "key": "k", "token": None, "password": {"type": "string"}}
    assert capture(secret | kept) == dict.fromkeys(secret, R) | kept
    assert capture([("Cookie", "a=b"), ("Accept", "*")]) == [["Cookie", R], ["Accept", "*"]]


def test_a_flags_value_is_redacted_on_the_command_line():
    assert redact_command_line(["app", "--api-key", "abc", "--password=x", "--n", "1"]) == [
        "app", "--api-key", R, f"--password={R}", "--n", "1",
    ]  # fmt: skip


@given(st.sampled_from(TEXTS), st.integers(1, 40))
def test_a_stream_is_redacted_however_it_is_cut(pair, size):
    (text, clean), redactor = pair, StreamRedactor()
    pieces = [redactor.feed(text[start : start + size]) for start in range(0, len(text), size)]
    assert "".join(pieces) + redactor.flush() == clean


class Settings(pydantic.BaseModel):
    handle: str = pydantic.Field(repr=False)


@pytest.mark.parametrize(
    "value",
    [
        [(b"authorization", b"Basic LEAK"), (b"cookie", b"a=LEAK")],
        [["X-Api-Key", "LEAK"]],
        {"name": "Authorization", "value": "Basic LEAK"},
        "bad header (b'x-api-key', b'LEAK')",
        ["mysql", "-u", "root", "--password", "LEAK"],
        "Cookie: theme=dark; session=LEAK\nHost: a",
        "db:\n  password: LEAKletters\n  api_key:   LEAK123\nAPI_KEY = LEAK123",
        {"openaiApiKey": "LEAK", "secretAccessKey": "LEAK", "PGPASSWORD": "LEAK", "slack_token": "LEAK"},
        {"cookies": {"a": "LEAK"}, "auth": ("bob", "LEAK"), "credentials": "LEAK"},
        "https://LEAK0123456789abcdef@github.com/a",
        'tool t if args.password == "LEAK"',
        'os.environ["DB_PASSWORD"] = "LEAK"',
        "1 validation error for User\ndb.password\n  Too short [type=too_short, input_value='LEAK', input_type=str]",
        {"settings": {"extra_headers": {"Helicone-Auth": "LEAK"}}, "Ocp-Apim-Subscription-Key": "LEAK"},
        Settings(handle="LEAK"),
    ],
)
def test_common_spellings_of_a_credential_are_caught(value):
    assert "LEAK" not in str(capture(value))


def test_words_and_code_that_only_mention_credentials_are_kept():
    kept = [["password", "reset"], {"eos_token": "</s>"}, "    token: Optional[str]\n    password = self.password\n"]
    assert capture(kept) == kept


def test_a_schema_for_a_secret_keeps_its_type_but_not_its_default():
    assert capture({"password": {"type": "string", "default": "abc"}}) == {"password": {"type": "string", "default": R}}
    assert capture({"credentials": {"type": "basic", "pass": "abc"}}) == {"credentials": R}
    assert capture([("api_key", "hunter22"), ("password", "username")]) == [["api_key", R], ["password", "username"]]


@pytest.mark.parametrize("signature", [b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff\xe0", b"%PDF-1.7", b"RIFF\0"])
def test_a_keys_shape_is_left_only_deep_inside_encoded_media(signature):
    noise = random.Random(0).randbytes(1500)
    image, other = (base64.urlsafe_b64encode(data[:1500]).decode() for data in (signature + noise, noise))
    assert redact(f"{image} {other}-{KEY}-{other}") == f"{image} {other}-{REDACTED}"
    whole = f"{image}-{KEY}-{image}"
    assert (redact(whole), redact(f"{image}-{KEY}")) == (whole, f"{image}-{REDACTED}")


@pytest.mark.parametrize("length", [20, 2030, 9000])
def test_a_disguised_secret_of_any_length_is_found_anywhere_in_a_long_text(length):
    filler, line = "\tsome words\n" * 900, '\x1b[1mpassword\x1b[0m="{}"\n'
    text = filler + line + filler + line
    assert redact(text.format("a1" * (length // 2), "hunter22")) == text.format(R, R)
