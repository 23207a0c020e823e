"""Comparing two policies over every possible session: a proof where there is one, and otherwise a search."""
