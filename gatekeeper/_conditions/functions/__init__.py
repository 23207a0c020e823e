"""The functions that conditions can call, a module for each family."""
