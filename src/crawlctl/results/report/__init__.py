"""The site report: what a crawl found wrong, as one self-contained page."""
