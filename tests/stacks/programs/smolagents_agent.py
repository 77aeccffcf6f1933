"""Modes: tools, code."""

import sys

import shop
from smolagents import CodeAgent, OpenAIModel, ToolCallingAgent, tool

kind = CodeAgent if sys.argv[1] == "code" else ToolCallingAgent
print(kind([tool(shop.find_order), tool(shop.refund)], OpenAIModel("gpt-4o"), verbosity_level=0).run("Refund A7."))
