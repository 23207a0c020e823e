"""Captures: finding files, splitting them into records, and handing those to a format's reader."""
