"""The commands by what one wants to do, as the help and the manual list them."""

GROUPS = {
    "The three jobs": ("replay", "explain", "trust"),
    "Start": ("init", "stats", "convert", "formats"),
    "Write a policy": ("check", "test", "lint", "suggest", "coverage", "sweep"),
    "Review a change": ("compare",),
    "Enforce": ("install", "mcp", "serve", "approvals"),
    "Weigh evidence": ("fidelity", "contract", "slice", "suite", "judge"),
    "Reference": ("gates", "schema"),
}
