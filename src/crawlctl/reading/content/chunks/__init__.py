"""Cutting content into chunks: by sections, then by blocks, then within prose."""
