"""HTTP, decoding, links, sitemaps and the browser. Knows no database."""
