"""`status --watch`: frames that fit the terminal, drawn until the crawl ends."""
