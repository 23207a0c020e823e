"""Rendering what the analyses found."""
