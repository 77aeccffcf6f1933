import shop
from mcp.server.mcpserver import MCPServer

server = MCPServer("shop", log_level="ERROR")
server.tool()(shop.refund)
server.run()
