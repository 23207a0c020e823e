"""Reading a shell command line: `scanner`, then `syntax`, then `tracing`; `rules` and `judging` decide."""
