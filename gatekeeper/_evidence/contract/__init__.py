"""What every session of an agent must and must not do."""
