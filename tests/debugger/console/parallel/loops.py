"""Three hand-written loops in one run, with the same opening. Each makes one lookup that the others make too."""

import asyncio

import agent_hook

TOPICS = ("pgvector", "Qdrant", "db")
together = asyncio.Barrier(len(TOPICS))


@agent_hook.model
async def ask(messages):
    await together.wait()
    return "go on"


@agent_hook.tool
async def look_up(topic):
    await asyncio.sleep(0)
    return f"all about {topic}"


async def loop(topic):
    messages = [{"role": "user", "content": "Research."}, {"role": "user", "content": topic}]
    messages.append({"role": "system", "content": "Be brief."})
    for topics in ([topic, "prices"], [f"{topic} again"]):
        messages.append({"role": "assistant", "content": await ask(messages)})
        messages += [{"role": "user", "content": each} for each in await asyncio.gather(*map(look_up, topics))]
    await ask(messages)


async def main():
    await asyncio.gather(*map(loop, TOPICS))
    await asyncio.gather(*(ask([{"role": "user", "content": f"Is {topic} good?"}]) for topic in TOPICS))


with agent_hook.run("team"):
    asyncio.run(main())
