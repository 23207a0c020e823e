"""Finding mistakes in a policy that loads."""
