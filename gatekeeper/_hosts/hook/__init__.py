"""What `gatekeeper-hook` does for one event of a coding agent. Every import here is paid for on every tool call."""
