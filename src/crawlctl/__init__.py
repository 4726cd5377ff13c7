"""A durable, polite, distributed web crawler."""

__version__ = "0.1.0"
