"""What a page or document has to say, without what surrounds it."""
