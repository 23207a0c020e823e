"""A proxy that enforces a policy between an MCP client on stdio and a local or remote MCP server."""
