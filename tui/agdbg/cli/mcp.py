"""`agdbg mcp`."""

import importlib.metadata

import click

from agdbg.errors import BadInput


@click.command()
def mcp() -> None:
    """Serve the debugger to a coding agent, over MCP on stdin and stdout.

    The programs that it launches end with it.

    \b
    Examples:
      agdbg mcp    name this command in your MCP client's settings
    """
    try:
        version = importlib.metadata.version("mcp")
    except importlib.metadata.PackageNotFoundError:
        version = None
    if version is None or not version.startswith("2."):
        found = f"and {version} is installed" if version else "which is not installed"
        raise BadInput(f"this needs version 2 of the MCP SDK, {found}; install agdbg with its extra, agdbg[mcp]")
    import anyio

    from agdbg.mcp_server.tools import serve

    anyio.run(serve)
