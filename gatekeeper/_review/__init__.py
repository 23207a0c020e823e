"""Reviewing a policy change: which edits cause a replay's divergences, and whether they are acceptable."""
