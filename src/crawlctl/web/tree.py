"""Only for a 0.1.0 worker whose files were upgraded under it: it imports this on first use."""

from crawlctl.reading.tree import build_tree

__all__ = ["build_tree"]
