"""Reaching a server over Streamable HTTP. Nothing here is imported without `--url`."""
