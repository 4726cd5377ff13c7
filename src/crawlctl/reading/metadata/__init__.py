"""What a page or a document says about itself, in its tags, its JSON-LD and its headers."""

from crawlctl.reading.metadata.headers import exported_headers
from crawlctl.reading.metadata.page import page_metadata
from crawlctl.reading.metadata.source import source_ai_use, source_metadata

__all__ = ["exported_headers", "page_metadata", "source_ai_use", "source_metadata"]
