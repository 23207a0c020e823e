"""Deciding and charging: the one pipeline, the ledger, sessions and their stores."""
