"""CEL conditions: `when`, and the expressions that gates declare."""
