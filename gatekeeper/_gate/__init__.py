"""What a gate is made of: its base classes, answers and history hooks, and argument paths and patterns."""
