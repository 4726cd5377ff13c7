"""HTTP: one request, sent at its slot, with every size and wait bounded."""
