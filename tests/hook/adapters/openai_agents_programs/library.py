import mcp.types
from agents import Agent
from agents.mcp import MCPServer
from shop import ask, attempt, gist, ran, report, script


class Library(MCPServer):
    name = "library"
    connect = cleanup = list_prompts = get_prompt = None

    async def list_tools(self, *args, **kwargs):
        schema = {"type": "object", "properties": {"title": {"type": "string"}}}
        return [mcp.types.Tool(name="lend", description="Lends a book.", inputSchema=schema)]

    async def call_tool(self, name, arguments, **kwargs):
        ran.append([name, arguments])
        raise ConnectionError("the library is closed")


expert = Agent(name="Expert", model=script("By hand.", "Advice."))
model = script([ask("lend", title="A")], [ask("consult", input="first")], "Done.")
tools = [expert.as_tool("consult", "Asks.")]
attempt("run", Agent(name="Clerk", mcp_servers=[Library()], tools=tools, model=model))
report(asked=[gist(call.input) for call in expert.model.calls])
