"""Policies: loading them, and the one pipeline that judges calls."""
