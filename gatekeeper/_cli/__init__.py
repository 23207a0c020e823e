"""Every entry point. Only this package prints and exits."""
