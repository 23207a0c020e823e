"""The events, verdicts and values that every other layer shares."""
