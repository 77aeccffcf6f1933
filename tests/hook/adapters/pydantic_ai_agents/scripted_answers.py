from pydantic_ai import Agent, DeferredToolRequests, ModelResponse, ToolCallPart

from agent_hook import testing

from .chat_models import chat
from .driving import drive

agent = Agent(name="desk", output_type=[str, DeferredToolRequests])
agent.tool_plain(name="refund", requires_approval=True)(lambda amount: print("REAL"))

for entry in ("run", "run_stream"):
    replies = [ModelResponse([ToolCallPart("refund", {"amount": 9})]), "Done."]
    with testing.script(replies=replies, results={"refund": ["paid"]}, events=["approve"]) as script:
        output, result, _ = drive(entry, agent, "Refund me.", model=chat())
    print(output, result.all_messages()[2].parts[0].content, script.calls[1], script.states[-1])
    try:
        with testing.script(replies=replies, events=["approve"]):
            drive(entry, agent, "Refund me.", model=chat())
    except AssertionError as error:
        print(error)
