import pytest
from genai_prices import Usage as Priced
from genai_prices import calc_price

from agent_hook.control.spending import Spending
from agent_hook.protocol.events import Usage
from agent_hook.protocol.replies import read_usage


def test_calls_priced_together_cost_what_they_do_one_by_one_across_a_tier():
    spending, sizes = Spending(), [1_000, 1_500, 199_999, 200_000, 200_001, 300_000]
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
