"""Enforcing a policy inside other programs: coding agents and MCP clients."""
