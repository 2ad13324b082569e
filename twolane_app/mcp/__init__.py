"""`twolane mcp`: twolane as the tools of an MCP server."""
