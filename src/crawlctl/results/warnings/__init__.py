"""Why a crawl probably lacks what its user wanted, and what would fix that."""
