"""What all crawls share of an origin: its leases, holds and robots.txt."""
