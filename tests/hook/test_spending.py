import subprocess
import sys

import msgspec
import pytest
from genai_prices import Usage as Priced
from genai_prices import calc_price, extract_usage

from agdbg.model.columns import Usages
from agent_hook.control.spending import Spending
from agent_hook.protocol.events import Usage
from agent_hook.protocol.replies import read_usage
from agent_hook.protocol.usage import add_usage, with_provider_facts


def test_each_call_is_priced_by_the_size_of_its_own_prompt():
    spending, sizes = Spending(), [1_000, 1_500, 199_999, 200_000, 200_001, 300_000] * 50
    for size in sizes:
        spending.add("gemini-2.5-pro", Usage(input_tokens=size, output_tokens=100))
    prices = [calc_price(Priced(input_tokens=size, output_tokens=100), "gemini-2.5-pro").total_price for size in sizes]
    assert spending.known_cost == pytest.approx(float(sum(prices)), rel=1e-5)


def test_cached_tokens_cost_less():
    costs = []
    for cached in (0, 90_000):
        usage = {"prompt_tokens": 100_000, "completion_tokens": 1, "prompt_tokens_details": {"cached_tokens": cached}}
        spending = Spending()
        spending.add("ask", read_usage({"model": "openai:gpt-4o", "usage": usage}))
        costs.append(spending.known_cost)
    assert 0 < costs[1] < 0.6 * costs[0]


def test_usage_reported_by_hand_settles_the_call_that_had_none():
    spending = Spending()
    spending.add("ask", None)
    spending.add("model", Usage(input_tokens=5, model="gpt-4o"), is_call=False)
    assert (spending.calls_without_usage, spending.tokens, list(spending.models)) == (0, 5, ["gpt-4o"])


@pytest.mark.parametrize(
    ("usage", "tokens", "is_whole"),
    [
        ({"prompt_tokens": 110, "cache_read_input_tokens": 100, "completion_tokens": 1}, 111, True),
        ({"prompt_token_count": 10, "candidates_token_count": 1, "thoughts_token_count": 90}, 101, True),
        ({"completion_tokens": 5}, 5, False),
    ],
)
def test_each_token_counts_once_and_half_a_report_is_a_lower_bound(usage, tokens, is_whole):
    spending = Spending()
    spending.add("m", read_usage({"usage": usage}))
    assert (spending.tokens, not spending.calls_without_usage) == (tokens, is_whole)


def cost_of(usage, name="model"):
    """By way of a recording and the debugger's index, since both must keep all that decides the price."""
    usages, spending = Usages(), Spending()
    usages.add(1, name, msgspec.json.decode(msgspec.json.encode(usage), type=Usage), True)
    for model, kept, _ in usages.between(0, 1):
        spending.add(model, kept)
    return None if spending.unpriced_models() else spending.known_cost


def claude(model="claude-sonnet-4-5", **more):
    return {"model": model, "usage": {"input_tokens": 10_000, "output_tokens": 1000, **more}}


def chat(model, **more):
    return {"model": model, "usage": {"prompt_tokens": 10_000, "completion_tokens": 1000, **more}}


def listed(reply, provider, flavor="default", model=None, **tier):
    used = extract_usage(reply, provider_id=provider, api_flavor=flavor).usage
    price = calc_price(used, model or reply["model"], provider_id=provider, price_context=tier)
    return used, pytest.approx(float(price.total_price))


FLEX = {"service_tier": "flex"}
AN_HOUR = {"cache_creation_input_tokens": 100_000, "cache_creation": {"ephemeral_1h_input_tokens": 100_000}}
AUDIO = {"prompt_tokens_details": {"audio_tokens": 9000}, "completion_tokens_details": {"audio_tokens": 900}}
GEMINI = {
    "modelVersion": "gemini-2.5-flash",
    "usageMetadata": {
        "promptTokenCount": 9000,
        "promptTokensDetails": [{"modality": "AUDIO", "tokenCount": 8000}],
        "toolUsePromptTokenCount": 50,
        "thoughtsTokenCount": 700,
        "candidatesTokenCount": 10,
    },
}
CONVERSE = {"usage": {"inputTokens": 10, "outputTokens": 5, "cacheReadInputTokens": 9000, "totalTokens": 9015}}


@pytest.mark.parametrize(
    ("reply", "url", "reference"),
    [
        (claude(**AN_HOUR), None, {"provider": "anthropic"}),
        (claude(server_tool_use={"web_search_requests": 5}), None, {"provider": "anthropic"}),
        (claude("claude-opus-4-8", speed="fast"), None, {"provider": "anthropic", "speed": "fast"}),
        (claude("us.anthropic.claude-sonnet-4-5-20250929-v1:0"), None, {"provider": "aws", "flavor": "anthropic"}),
        (
            chat("gpt-5") | {"service_tier": "flex"},
            None,
            {"provider": "openai", "flavor": "chat", "service_tier": "flex"},
        ),
        (chat("gpt-audio", **AUDIO), None, {"provider": "openai", "flavor": "chat"}),
        (chat("openai/gpt-oss-120b"), "https://api.groq.com/openai/v1/chat/completions", {"provider": "groq"}),
        (chat("deepseek/deepseek-chat"), "https://openrouter.ai/api/v1", {"provider": "openrouter", "flavor": "chat"}),
        (GEMINI, None, {"provider": "google", "model": "gemini-2.5-flash"}),
        (CONVERSE, None, {"provider": "aws", "model": "us.amazon.nova-pro-v1:0"}),
    ],
)
def test_tokens_and_cost_are_those_of_genai_prices(reply, url, reference):
    usage, (used, price) = read_usage(reply, url), listed(reply, **reference)
    assert (usage.input_tokens, usage.output_tokens) == (used.input_tokens, used.output_tokens)
    assert cost_of(usage, reference.get("model", "model")) == price


def test_a_compaction_is_billed_beside_the_message():
    compaction = {"type": "compaction", "input_tokens": 195_000, "output_tokens": 3000}
    usage = read_usage(claude(iterations=[compaction, {"type": "message", **claude()["usage"]}]))
    apart = cost_of(read_usage(claude())) + cost_of(read_usage(claude(**compaction)))
    assert (usage.tokens, cost_of(usage)) == (209_000, pytest.approx(apart))


def test_thinking_that_shows_only_in_the_total_is_output():
    usage = read_usage(chat("gemini-2.5-pro", total_tokens=19_000, prompt_tokens_details={"cached_tokens": 1}))
    same = Usage(input_tokens=10_000, output_tokens=9000, cache_read_tokens=1, model="gemini-2.5-pro")
    assert (usage.output_tokens, cost_of(usage)) == (9000, cost_of(same))


def test_a_name_alone_is_priced_by_its_prefix_and_a_local_model_is_free():
    _, price = listed(chat("llama-3.3-70b-versatile"), "groq")
    assert cost_of(Usage(input_tokens=10_000, output_tokens=1000, model="groq:llama-3.3-70b-versatile")) == price
    counts = {"prompt_eval_count": 5, "eval_count": 2}
    assert cost_of(read_usage({"model": "deepseek-r1", **counts})) == 0
    assert cost_of(read_usage({"model": "unheard-of:cloud", **counts})) is None


def test_a_frameworks_call_is_priced_with_the_tier_that_its_request_showed():
    on_the_wire = add_usage(None, read_usage(chat("gpt-5") | {"service_tier": "priority"}))
    own = Usage(input_tokens=10_000, output_tokens=1000, model="gpt-5")
    assert cost_of(with_provider_facts(own, on_the_wire)) == pytest.approx(2 * cost_of(own))


def test_counting_plain_tokens_does_not_load_the_prices():
    counting = "s = Spending(); s.add('m', read_usage({'usage': {'prompt_tokens': 1, 'x': {'cached': 0}}})); s.tokens"
    imports = "from agent_hook.control.spending import Spending; from agent_hook.protocol.replies import read_usage"
    program = f"import sys; {imports}; {counting}; print('genai_prices' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"


def test_only_as_much_of_a_url_is_kept_as_tells_the_provider():
    urls = (
        "https://router.huggingface.co/groq/v1/chat",
        "https://gateway.example/k3y-9f2/v1/chat",
        "http://localhost/v1",
    )
    kept = [read_usage(chat("m"), url).provider for url in urls]
    assert kept == ["https://router.huggingface.co/groq", "https://gateway.example", None]
