"""`check`: a crawl and its report in one step, which leaves nothing behind."""
