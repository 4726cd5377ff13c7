"""TLS that opens what Chromium opens, and checks the chain and the name of every certificate."""
