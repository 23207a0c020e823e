"""Rendering what `_replay` finds."""
