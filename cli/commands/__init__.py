"""The commands, a few related ones to a file. Each imports what it needs only when it runs."""
