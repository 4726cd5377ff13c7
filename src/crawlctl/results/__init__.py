"""What comes out of a crawl: exports, the report, diffs."""
