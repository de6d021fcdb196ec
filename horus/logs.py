"""How every Horus process logs."""

import json
import logging
import re
from datetime import UTC, datetime
from typing import Any

_IDS = ("run_id", "schedule_id")


class JsonFormatter(logging.Formatter):
    """One object on each line, with the ids that the record carries."""

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(),
            "level": record.levelname,
            "logger": record.name,
            "message": record.getMessage(),
            **{name: str(value) for name in _IDS if (value := getattr(record, name, None))},
        }
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        return json.dumps(entry)


def _mask_answer_links(record: logging.LogRecord) -> bool:
    """Django logs the path of a request that fails, and an answer link's path is its secret."""
    record.msg, record.args = re.sub(r"(?<=/answer/)\w+", "...", record.getMessage()), ()
    return True


def logging_config(level: str, format: str) -> dict[str, Any]:
    own = {"level": level}
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {
            "plain": {"format": "%(asctime)s %(levelname)-7s %(message)s", "datefmt": "%F %T"},
            "json": {"()": JsonFormatter},
        },
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": format}},
        # Libraries stay at WARNING: below it they log whole URLs and headers, which may hold secrets.
        "root": {"handlers": ["stderr"], "level": "WARNING"},
        "loggers": {
            "horus": own,
            "horus_server": own,
            "schedules": own,
            "tasks_app": own,
            "django": {"handlers": [], "level": "ERROR"},
            "django.request": {"filters": [_mask_answer_links]},
        },
    }
