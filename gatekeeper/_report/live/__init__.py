"""Rendering what a store holds."""
