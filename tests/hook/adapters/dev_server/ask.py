"""Sends one request through LangGraph's SDK, and prints the answer."""

import sys

from langgraph_sdk import get_sync_client

client = get_sync_client(url=sys.argv[1], api_key=None)
thread = client.threads.create()["thread_id"]
print(client.runs.wait(thread, "shop", input={"messages": [("user", "go")]})["messages"][-1]["content"])
