"""Logs as JSON lines on standard error."""

import asyncio
import json
import logging
from datetime import UTC, datetime


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)


def _is_not_a_cancellation(record: logging.LogRecord) -> bool:
    """The scheduler reports a tick that was due when it shut down as a failure."""
    return not (record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError))


def configure_logging(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines())
    handler.addFilter(_is_not_a_cancellation)
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("autoscaler").setLevel(level.upper())
    logging.getLogger("apscheduler").setLevel(logging.ERROR)  # It warns at every tick that a slow one delays.
