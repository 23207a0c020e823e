"""File paths as calls name them, and the globs that policies match them with."""
