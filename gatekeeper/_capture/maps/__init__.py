"""Reading any export through a field map."""
