"""Users' spiders. Their code runs only in the pool's children, never in a worker or a client."""
