"""Only for a 0.1.0 worker whose files were upgraded under it: it imports this on first use."""

from crawlctl.reading.shells import looks_like_shell

__all__ = ["looks_like_shell"]
