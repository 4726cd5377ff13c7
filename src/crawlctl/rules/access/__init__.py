"""Getting in: credentials, the links that a logged-in crawl leaves alone, and proxies."""
