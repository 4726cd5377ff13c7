"""From bytes to meaning: encodings, links, sitemaps, fields, content. No network or database."""
