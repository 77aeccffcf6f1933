"""Modes: tools, code, timeout."""

import sys

import shop
from smolagents import CodeAgent, OpenAIModel, ToolCallingAgent, tool

kind = ToolCallingAgent if sys.argv[1] == "tools" else CodeAgent
options = {"executor_kwargs": {"timeout_seconds": 2}} if sys.argv[1] == "timeout" else {}
agent = kind([tool(shop.find_order), tool(shop.refund)], OpenAIModel("gpt-4o"), verbosity_level=0, **options)
print(agent.run("Refund A7."))
