"""Rendering what `_evidence` finds."""
