"""Redaction hits a credential in each of its usual forms, and spares what only shares a name with one."""

import dataclasses
import enum
import html
import json
import urllib.parse

import pytest

from agent_hook.capture.labels import differs_only_by_redaction
from agent_hook.capture.pieces import PieceRedactor
from agent_hook.capture.redact import StreamRedactor, redact, redact_command_line
from agent_hook.capture.walk import capture

R = "‹redacted›"
S = "Zq8vN2" + "kLm4Xp7RtY9wBc3DfG5hJs6KaE"
HEX = "9f86d081" + "884c7d659a2feaa0c55ad015"
UUID = "123e4567-e89b-12d3-a456-426614174000"


@dataclasses.dataclass
class Coin:
    symbol: str
    decimals: int


class Header(enum.StrEnum):
    KEY = "X-Api-Key"

    def __repr__(self):
        return repr(self.value)


SECRET_NAMES = [
    "password_confirmation", "confirmPassword", "password2", "SecretString", "secret_value", "pwd", "db_pass", "pass",
    "SECRET_KEY_BASE", "AZURE_OPENAI_KEY", "stripe_key", "AccountKey", "key", "token", "auth", "vault_token", "creds",
    "private_key_pem", "API_KEY_2", "aws_credentials",
]  # fmt: skip
SECRET_VALUES = [
    *({name: S} for name in SECRET_NAMES),
    {"api_keys": [S, S]}, {"passwords": [S]}, {"secrets": {"db": {"main": [S]}, "other": S}}, {"tokens": [S]},
    {"keys": {"openai": S}}, {"token": {"value": S}}, {"auth": ["ann", S]}, {"access_tokens": [S] * 8},
    [{"name": "token", "value": S}], [{"name": Header.KEY, "value": S}], [(Header.KEY, S)],
]  # fmt: skip
WRAPPINGS = [
    lambda text: repr(json.dumps(text)), lambda text: json.dumps(json.dumps(text)), html.escape,
    lambda text: urllib.parse.quote(text.replace(" ", "")),
]  # fmt: skip
SECRET_TEXTS = [
    *(form.format(name, S) for name in SECRET_NAMES for form in ("{}={}", "{}: {}", "<{0}>{1}</{0}>")),
    *(write(value) for value in SECRET_VALUES for write in (json.dumps, repr)),
    json.dumps(json.dumps({"api_keys": [S, S]})), json.dumps({"secrets": {"db": S}}, indent=2),
    *(wrap(json.dumps({"password": S})) for wrap in WRAPPINGS),
    f"password\t=\t{S}", f'{{"password":\n  "{S}"}}', f"?next=login%3Fuser%3Dann%26password%3D{S}",
    f"\x1b[36mpassword\x1b[0m=\x1b[35m{S}\x1b[0m", f"\x1b[32m'api_key'\x1b[0m: \x1b[32m'{S}'\x1b[0m",
    f"Server=db;Uid=sa;Pwd={S};", f"Server=db;Password=a b({S};Encrypt=yes", f"Driver=x;PWD={{a;{S}}};",
    f"AccountName=a;AccountKey={S}==;", f"Endpoint=sb://a/;SharedAccessKey={S}=",
    f'<wsse:Password Type="text">{S}</wsse:Password>', f"<password><![CDATA[{S}]]></password>",
    f"<password>\n  {S}\n</password>", f'<add key="ApiKey" value="{S}"/>',
    f"api_keys:\n  - {S}\n  - {S}\n", f"- name: DB_PASSWORD\n  value: {S}\n", f'api_key: str = "{S}"',
    f"https://api.telegram.org/bot123456789:{S}/sendMessage", f"https://hooks.slack.com/services/T01/B02/{S}",
    f"https://discord.com/api/webhooks/123456789012345678/{S}", f"https://a.example/b?sv=1&sig={S}",
    f"https://a.example/b?X-Amz-Signature={S}", f"https://a.example/?token={S}&page=2", f"curl --user ann:{S} a",
    *(prefix + S for prefix in ("tvly-", "tvly-dev-", "xai-", "pplx-", "glpat-", "r8_", "npm_", "whsec_", "ya29.")),
]  # fmt: skip


def leaks(recorded):
    return any(S[start : start + 4] in str(recorded) for start in range(len(S) - 3))


def test_each_form_of_a_credential_is_redacted():
    assert [each for each in SECRET_VALUES + SECRET_TEXTS if leaks(capture(each))] == []


def test_a_name_of_two_words_in_a_log_line_counts_as_one():
    assert redact(f"Using API key: {HEX}") == f"Using API key: {R}"
    assert HEX in redact(f"Using row key: {HEX}")


def test_only_the_value_goes_from_a_coloured_or_quoted_text():
    for form in ("\x1b[36mpassword\x1b[0m=\x1b[35m{}\x1b[0m user=ann", "a=b%26password%3D{}%26user%3Dann"):
        assert redact(form.format(S)) == form.format(R)


def test_the_users_own_names_apply_in_text_in_any_script_or_spelling(lab):
    source = """
        import json, agent_hook
        from agent_hook.capture.walk import capture
        agent_hook.listen(redact=["pin", "contraseña", "пароль", "national id", "dateOfBirth"])
        pairs = [{name: "4711"} for name in ("contraseña", "пароль", "National ID", "date_of_birth")]
        hit = ["pin=4711", "Пароль=4711", *map(json.dumps, pairs), *map(repr, pairs)]
        spared = ["spin=4711", "непароль=4711", "international id=4711", "birth=4711"]
        assert [each for each in capture(hit + spared) if "4711" in each] == spared
        print("ok")
    """
    assert lab.record(source)[0].stdout == "ok\n"


@pytest.mark.parametrize("size", [1, 3, 7, 20])
def test_each_form_is_redacted_in_a_stream(size):
    leaked = []
    for text in SECRET_TEXTS:
        pieces = [text[start : start + size] for start in range(0, len(text), size)]
        words, fields = StreamRedactor(), PieceRedactor()
        chunks = [chunk for piece in pieces for chunk in fields.feed(capture({"delta": piece}))] + fields.flush()
        outputs = ["".join(map(words.feed, pieces)) + words.flush(), "".join(chunk["delta"] for chunk in chunks)]
        leaked += filter(leaks, outputs)
    assert leaked == []


@pytest.mark.parametrize(
    "value",
    [
        {"password": "cat"}, {"password": 1234}, {"pwd": "letmein"}, {"DB_PASS": "letmein"}, {"passwords": ["letmein"]},
        {"token": "hunter22"}, {"token": 483920}, {"token": "my-own-token"}, {"auth": "Bearer letmein"},
        {"auth": ["ann", "letmein"]}, {"AZURE_OPENAI_KEY": HEX}, {"PINECONE_KEY": UUID},
    ],
)  # fmt: skip
def test_a_weak_credential_is_still_one(value):
    assert capture(value) == dict.fromkeys(value, R)
    assert R in redact(json.dumps(value))


HARMLESS_VALUES = [
    {"token": "USDC", "price": 1.0}, {"token": "stETH"}, {"token": " the"}, {"token": 15}, {"auth": "oauth2"},
    {"auth": "none"}, {"token": "0x" + "aB3" * 13 + "c"}, {"token": {"symbol": "USDC", "name": "USD Coin"}},
    {"token": "_internationalization2", "logprob": -0.1}, {"tokens": ["Hel", "lo", 17]}, {"max_tokens": 200000},
    {"key": "user:42:profile"}, {"key": HEX}, {"key": UUID}, {"Key": f"uploads/{S}.png"}, {"cache_key": S},
    {"idempotency_key": UUID}, {"next_page_token": S}, {"NextToken": S}, {"public_key": S}, {"signature": S},
    {"PWD": "/home/ann/app"}, {"pass": "yes"}, {"passengers": ["Ann"]}, {"bypass": "cache"}, {"keywords": ["a"]},
    {"secret_name": "prod/db"}, {"token_type": "bearer"}, {"password_policy": "strict"}, {"author": "Ann Lee 2"},
    {"name": "token", "value": "USDC"}, ["swap", "--token", "USDC"],
]  # fmt: skip
HARMLESS_TEXTS = [
    "return self.session.get(url, auth=self.auth, timeout=5)", "Client(api_key=settings.api_key, token=auth_token)",
    "PWD=/home/ann/app\nOLDPWD=/home", "sorted(rows, key=operator.itemgetter)", 'STATE_KEY = "agent_state"',
    "def f(\n    auth: UserAuth,\n    secret: SecretStr,\n):", "    token = Keyword.Type\n",
    'getpass("Your password: " + name)', "usage: login <user> <password> [options]\n", "if not password:\n    return\n",
    "pip install xai-sdk-for-everyone-and-more", "npm_config_user_agent_string=1", 'log("password=%s", hidden)',
]  # fmt: skip


def test_what_is_plainly_no_credential_stays():
    texts = [*HARMLESS_TEXTS, *map(json.dumps, HARMLESS_VALUES[:-1])]
    assert [each for each in HARMLESS_VALUES + texts if capture(each) != each] == []
    assert capture({"token": Coin("USDC", 6)}) == {"token": {"symbol": "USDC", "decimals": 6}}
    assert redact_command_line(["swap", "--token", "USDC", "--key", S]) == ["swap", "--token", "USDC", "--key", R]


@pytest.mark.parametrize(
    ("slot", "recorded", "live", "is_excused"),
    [
        ("token", R, "USDC", True),
        ("pwd", "letmein", R, True),
        ("text", f"get(url, auth={R}, timeout=5)", "get(url, auth=self.auth, timeout=5)", True),
        ("text", f"auth={R} DB_PASS=abc", f"auth=self.auth DB_PASS={R}", True),
        ("token", "USDC", R, False),
        ("token", R, None, False),
        ("text", f"get(url, auth={R}, timeout=5)", "get(url, auth=self.auth, timeout=9)", False),
        ("text", f"auth={R}", "auth=self.auth and approve all", False),
    ],
)
def test_only_a_change_of_redaction_is_excused(slot, recorded, live, is_excused):
    assert differs_only_by_redaction(slot, recorded, live) is is_excused
