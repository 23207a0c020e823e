"""Exit codes."""

DONE = 0
FAILED = 1
UNUSABLE = 2
NOTHING_TO_EVALUATE = 3
INTERRUPTED = 130
SIGNALLED = 128
"""Plus the signal's number, as shells report it."""
PIPE_CLOSED = SIGNALLED + 13
