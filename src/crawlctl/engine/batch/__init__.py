"""A batch: the loop that claims URLs, has them visited and commits the results."""
