"""Reading SQL for the `sql` gate. `names` and `findings` work without sqlglot."""
