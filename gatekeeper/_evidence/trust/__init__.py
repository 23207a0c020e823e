"""A score from signals, which says how much of the evidence was missing."""
