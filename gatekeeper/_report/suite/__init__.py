"""Rendering what `_suite` finds."""
