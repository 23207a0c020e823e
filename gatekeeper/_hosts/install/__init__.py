"""Setting the hook up in a coding agent, and proving that it works."""
