"""Taking an agent or its captures through stages of checks."""
