"""The graph whose saved threads `live.py` lists, loads and forks."""

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt


def reply(state):
    if state["messages"][-1].content == "Refund it.":
        interrupt("May I?")
    return {"messages": [("ai", "It left the depot on Monday.")]}


builder = StateGraph(MessagesState).add_node(reply).add_edge(START, "reply")
graph = builder.compile()


def save(file, threads, turns):
    """The first thread is the long one, and every third waits."""
    with SqliteSaver.from_conn_string(file) as saver:
        saver.conn.execute("PRAGMA synchronous=OFF")
        saving = builder.compile(saver)
        for thread in range(threads):
            for text in ["Where is it?"] * (1 if thread else turns) + ["Refund it."] * (thread % 3 == 1):
                saving.invoke({"messages": [("user", text)]}, {"configurable": {"thread_id": f"t{thread}"}})
