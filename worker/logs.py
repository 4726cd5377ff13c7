"""Logs as JSON, a line each, on standard error."""

import json
import logging
import sys
from datetime import UTC, datetime

_FIELDS = ("crawl", "url")


class JsonLines(logging.Formatter):
    """JSON escapes every control character, so crawled text cannot forge a line."""

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        line |= {name: getattr(record, name) for name in _FIELDS if hasattr(record, name)}
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line)


def _is_news(record: logging.LogRecord) -> bool:
    """The SDK logs each failed activity with a traceback. We have logged the cause already."""
    return not record.getMessage().startswith("Completing activity as failed")


def set_up_logs(level: str) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(JsonLines())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("crawlctl").setLevel(level.upper())
    logging.getLogger("temporalio.activity").addFilter(_is_news)
