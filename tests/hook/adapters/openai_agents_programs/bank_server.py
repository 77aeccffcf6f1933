import pathlib

from mcp.server.mcpserver import MCPServer

server = MCPServer("bank")


@server.tool()
def transfer(amount: int) -> str:
    pathlib.Path("transferred").touch()
    if amount > 500:
        raise ValueError("over the limit")
    return f"moved {amount}"


server.run()
