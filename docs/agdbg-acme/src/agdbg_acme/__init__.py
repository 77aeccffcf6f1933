"""An agdbg adapter for Acme, a made-up framework."""

from typing import Any

import acme

from agent_hook import kit

adapter = kit.Adapter("Acme", distribution="acme", tested=">=2,<3")

# The user sees and edits a reply as a message, and the framework gets its own class back.
REPLY = kit.Codec(
    dump=lambda reply: {"role": "assistant", "content": reply.text},
    load=lambda message: acme.Reply(message["content"]),
    from_text=acme.Reply,
)
CHUNKS = kit.Chunks(
    text=lambda chunk: chunk.text,
    join=lambda chunks: acme.Reply("".join(chunk.text for chunk in chunks)),
    split=lambda reply: [reply],
)


@adapter.wrap("acme:Agent", "run", "arun")
def run(agent: acme.Agent, prompt: str, **_: Any) -> kit.Run:
    return kit.Run(agent.name, {"prompt": prompt}, state={"messages": agent.memory}, say=agent.hear)


@adapter.wrap("acme:Model", "generate", "agenerate", "stream")
def generate(model: acme.Model, messages: list[Any], **_: Any) -> kit.Model:
    return kit.Model(model.name, {"messages": messages}, result=REPLY, chunks=CHUNKS)


@adapter.wrap("acme:Tool", "call", "acall")
def call(tool: acme.Tool, arguments: dict[str, Any], **_: Any) -> kit.Tool:
    return kit.Tool(
        tool.name, arguments, schema=tool.schema, function=tool.function, apply=lambda edited: {"arguments": edited}
    )
