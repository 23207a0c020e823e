"""The part of a run that leads to its failure."""
