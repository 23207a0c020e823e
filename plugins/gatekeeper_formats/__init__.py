"""The built-in capture readers, one module for each format."""
