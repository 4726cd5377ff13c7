"""PDF and Word documents, read as content trees."""
