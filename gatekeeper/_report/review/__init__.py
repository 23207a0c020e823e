"""Rendering what `_review` finds."""
