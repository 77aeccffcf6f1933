from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint, task

from tests.hook.adapters.langgraph_agents.agent import agent
from tests.hook.adapters.langgraph_agents.basics import ASK, Log, Scripted, chain, out, thread


def talk(state):
    out("chunks", [chunk.text for chunk in Scripted().stream("hi")])


chain(Log, talk).invoke({"log": []})
graph = agent(checkpointer=InMemorySaver())
streamed = [message.text for message, _ in graph.stream(ASK, thread("t"), stream_mode="messages")]
out("streamed", streamed[0])
out("kept", graph.get_state(thread("t")).values["messages"][-1].text)


@task
def divide(number, by):
    return number / by


@entrypoint()
def workflow(number):
    return [divide(number, by=2).result(), divide(number, 0).result()]


out("result", workflow.invoke(8))
try:
    chain(Log, ("last", lambda state: out("ran"))).invoke({"log": []})
except BaseException as error:
    out("ended by", type(error).__name__)
