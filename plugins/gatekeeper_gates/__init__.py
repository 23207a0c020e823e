"""The built-in gates, one module for each type: `from gatekeeper_gates.budget import Budget`."""
