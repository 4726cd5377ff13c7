"""One URL, from its claim to its result."""
