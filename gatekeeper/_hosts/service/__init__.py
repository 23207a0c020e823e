"""The HTTP service, for agents in any language."""
