"""A LangGraph agent that goes between its model and its tool for 200 steps, with a debugger attached.

It has a model node and a `ToolNode` over `MessagesState`, and the debugger is `agdbg log --follow`. The figure is the
agent's CPU time, the best of 9 runs after a first one. Each new message is captured with its types, and the whole
history is checked for changes in place after each step and at each prompt. The bare run has no checkpointer and a model
that answers at once, so this is the worst ratio. A turn is two steps, two calls and two states, and recording them
runs about as much Python as LangGraph itself does, spread over some fifty functions. With no message and no state
captured at all, the ratio is still about 1.65.
"""

import subprocess
import sys

from tests.benchmarks.measuring import Row, cpu_seconds, in_child

STEPS = 200


def order_text(order):
    return f"Order {order} left the depot on Monday.".ljust(200, ".")


def build(steps=STEPS, state=None, look_up=order_text):
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessage
    from langchain_core.outputs import ChatGeneration, ChatResult
    from langchain_core.tools import tool
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode, tools_condition

    class Scripted(BaseChatModel):
        _llm_type = "scripted"

        def _generate(self, messages, stop=None, run_manager=None, **options):
            calls = [{"name": "find_order", "args": {"order": len(messages)}, "id": f"call-{len(messages)}"}]
            reply = AIMessage("Let me look that up.", tool_calls=calls if len(messages) <= steps else [])
            return ChatResult(generations=[ChatGeneration(message=reply)])

    @tool
    def find_order(order: int) -> str:
        """Looks an order up."""
        return look_up(order)

    model, builder = Scripted(), StateGraph(state or MessagesState)
    builder.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
    builder.add_node("tools", ToolNode([find_order]))
    builder.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    return builder.compile()


def run_seconds(is_attached):
    graph, follower = build(), None
    if is_attached:
        import agent_hook

        agent_hook.listen()
        follower = subprocess.Popen([sys.executable, "-m", "agdbg", "log", "--follow"], stdout=subprocess.PIPE)

    def run():
        result = graph.invoke({"messages": [("user", "Where is my order?")]}, {"recursion_limit": 2 * STEPS})
        assert len(result["messages"]) > STEPS

    run()
    if follower is not None:
        assert follower.stdout.readline()
        subprocess.Popen(["cat"], stdin=follower.stdout, stdout=subprocess.DEVNULL)
    return min(cpu_seconds(run) for _ in range(3))


def rows():
    attached, bare = map(min, *([in_child(run_seconds, each) for each in (True, False)] for _ in range(3)))
    yield Row("The CPU of a 200-step LangGraph run, attached", attached, bare, "the bare run", 1.5)
