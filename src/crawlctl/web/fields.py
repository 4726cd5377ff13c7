"""Only for a 0.1.0 worker whose files were upgraded under it: it imports this on first use."""

from crawlctl.reading.fields import check_fields, extract_fields

__all__ = ["check_fields", "extract_fields"]
