"""What a worker does: claim URLs, visit them politely, and commit the results."""
