from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint, task
from langgraph.types import interrupt

from tests.hook.adapters.langgraph_agents.basics import ASK, out, run, thread
from tests.hook.adapters.langgraph_agents.nested import nested, paying, stopping

out("result", run(nested(), {"log": []}))
out("tools", [each.text for each in run(paying, ASK, thread("t"))["messages"][2:]])
out("static", list(stopping(checkpointer=InMemorySaver()).stream({"log": []}, thread("t"))))
out("static", run(stopping(checkpointer=InMemorySaver()), {"log": []}, thread("t")))


@task
def once():
    out("ran once")


@entrypoint(checkpointer=InMemorySaver())
def workflow(_):
    once().result()
    return interrupt("functional?")


out("functional", run(workflow, 0, thread("t")))
