from pydantic_ai import Agent, CallDeferred, ExternalToolset, ToolDefinition

from .driving import scripted

agent = Agent(scripted(("weather", {})), toolsets=[ExternalToolset([ToolDefinition(name="weather")])])
for _ in range(4):
    [part] = agent.run_sync("hi").all_messages()[2].parts
    print(part.outcome, repr(part.content))

both = Agent(scripted(("ship", {})))


@both.tool_plain(requires_approval=True)
def ship():
    print("queued")
    raise CallDeferred


print(both.run_sync("hi").output)
