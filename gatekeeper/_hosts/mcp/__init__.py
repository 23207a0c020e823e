"""A stdio proxy that enforces a policy between an MCP client and an MCP server."""
