"""Rendering what `_authoring` finds."""
