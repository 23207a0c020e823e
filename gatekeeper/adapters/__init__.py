"""A policy inside an agent framework. Each module needs its framework's package, which is an extra."""
