"""What makes an export a dataset: which pages it keeps, their chunks, and staying in sync."""
