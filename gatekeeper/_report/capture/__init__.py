"""Rendering what `_capture` finds."""
