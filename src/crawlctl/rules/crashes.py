"""What becomes of a URL after so many workers have died while it was theirs."""

# Its body is read in a child process. From here on, a crash counts only during its own visit.
SUSPECT_AFTER = 2
ALONE_AFTER = 3  # a worker visits one such URL at a time
DEAD_AFTER = 5  # a dead letter
