"""State that outlives a process: SQLite for one machine, PostgreSQL for many."""
