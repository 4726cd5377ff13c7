"""What changed between the items of two crawls."""
