from deepagents import create_deep_agent
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk
from langgraph.checkpoint.memory import InMemorySaver

from tests.hook.adapters.langgraph_agents.basics import ASK, Scripted, out, thread


class Writer(Scripted):
    @property
    def _llm_type(self):
        return "writer"

    def _stream(self, messages, *given, **options):
        turn = sum(each.type == "tool" for each in messages)
        wants = [
            ("write_file", {"file_path": "/a.md", "content": "hello"}),
            ("edit_file", {"file_path": "/a.md", "old_string": "hello", "new_string": "goodbye"}),
        ]
        calls = [{"id": f"call-{turn}", "name": name, "args": args} for name, args in wants[turn : turn + 1]]
        yield ChatGenerationChunk(message=AIMessageChunk("", tool_calls=calls))


agent = create_deep_agent(model=Writer(), checkpointer=InMemorySaver())
out(agent.invoke(ASK, thread("t"))["files"]["/a.md"]["content"])
