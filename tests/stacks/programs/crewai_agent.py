"""Modes: plain, state, confirm, timeout, async-timeout, text, alone, local, feedback, cache,
stored, memory, once, text-once.
"""

import asyncio
import os
import sys

import shop
from crewai import LLM, Agent, BaseLLM, Crew, Memory, Task
from crewai.flow.flow import Flow, listen, start
from crewai.flow.human_feedback import human_feedback
from crewai.flow.persistence import SQLiteFlowPersistence, persist
from crewai.tools import tool

MODE = sys.argv[1]


class Local(BaseLLM):
    def call(self, *_, **__):
        return "Final Answer: All done."


class Reviewed(Flow):
    @start()
    @human_feedback(message="Fine?")
    def draft(self):
        return "All done."


def clerk(paying):
    llm = Local(model="local") if MODE == "local" else LLM(model="openai/gpt-4o")
    if MODE.startswith("text"):
        type(llm).supports_function_calling = lambda _: False
    tools, limit = [tool(shop.find_order), tool(paying)], 3 if MODE.endswith("timeout") else None
    if MODE.endswith("once"):
        tools[1].max_usage_count = 1
    return Agent(role="clerk", goal="Help", backstory="Kind.", llm=llm, tools=tools, max_execution_time=limit)


def crew(paying=shop.refund):
    agent = clerk(paying)
    task = Task(description="Refund A7.", expected_output="A sentence.", agent=agent, human_input=MODE == "confirm")
    return Crew(name="desk", agents=[agent], tasks=[task], cache=MODE == "cache")


class Refunds(Flow):
    @start()
    def greet(self):
        self.state["tier"] = "basic"

    @listen(greet)
    def pay(self):
        def refund(order: str, amount: float) -> str:
            """Pays money back, and remembers it."""
            self.state["refunded"] = amount
            return shop.refund(order, amount)

        return crew(refund).kickoff().raw


shop.damage_the_adapter()
if MODE == "state":
    flow = Refunds(suppress_flow_events=True)
    print(flow.kickoff())
    print("state", sorted(pair for pair in flow.state.items() if pair[0] != "id"))
elif MODE == "stored":
    os.makedirs("stored", exist_ok=True)
    print(persist(SQLiteFlowPersistence("stored/flows.db"))(Refunds)(suppress_flow_events=True).kickoff())
elif MODE == "memory":
    print(crew().kickoff())
    memory = Memory(storage="stored", llm=Local(model="local"), embedder=lambda texts: [[1.0, 0.5] for _ in texts])
    memory.remember("A7 was refunded.", scope="/", categories=["refunds"], importance=0.5)
elif MODE == "feedback":
    Reviewed(suppress_flow_events=True).kickoff()
elif MODE == "alone":
    print(clerk(shop.refund).kickoff("Refund A7."))
else:
    print(asyncio.run(crew().akickoff()) if MODE.startswith("async") else crew().kickoff())
