"""When a request may be sent: pace, leases, connections, holds and robots.txt."""
