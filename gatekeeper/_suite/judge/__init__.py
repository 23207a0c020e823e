"""A model that scores text against a rubric."""
