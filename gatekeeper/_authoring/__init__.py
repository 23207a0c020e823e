"""Help with writing a policy: lint, suggestions, coverage, sweeps, examples and the schema."""
