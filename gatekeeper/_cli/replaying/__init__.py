"""The parts of `gatekeeper replay`."""
