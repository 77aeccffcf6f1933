import asyncio
import sys

import shop
from crewai import LLM, Agent, Crew, Task
from crewai.tools import tool

style = sys.argv[1]
model = LLM(model="openai/gpt-4o", stream=style == "streamed")
agent = Agent(role="support", goal="Help", backstory=shop.INSTRUCTIONS, llm=model, tools=[tool(shop.refund)])
crew = Crew(agents=[agent], tasks=[Task(description="Help.", expected_output="A sentence.", agent=agent)])
print("\nANSWER", asyncio.run(crew.akickoff()) if style == "async" else crew.kickoff())
