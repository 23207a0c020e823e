"""Learning a least-privilege policy from traffic."""
