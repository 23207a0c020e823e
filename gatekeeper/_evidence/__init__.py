"""Measures of how far a capture, an agent or a score can be trusted."""
