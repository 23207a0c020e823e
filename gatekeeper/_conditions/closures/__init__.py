"""What expressions compile to. Each function here makes the closure for one shape, from those of its parts."""
