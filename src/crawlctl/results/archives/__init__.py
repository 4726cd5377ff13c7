"""What the formats `warc` and `wacz` are made of."""
