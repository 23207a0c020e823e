"""Enforcing a policy on running agents."""
