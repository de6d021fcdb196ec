"""How every Horus process logs."""

from typing import Any


def logging_config(level: str) -> dict[str, Any]:
    own = {"level": level}
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"plain": {"format": "%(asctime)s %(levelname)-7s %(message)s", "datefmt": "%F %T"}},
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
        # Libraries stay at WARNING: below it they log whole URLs and headers, which may hold secrets.
        "root": {"handlers": ["stderr"], "level": "WARNING"},
        "loggers": {
            "horus": own,
            "schedules": own,
            "tasks_app": own,
            "django": {"handlers": [], "level": "ERROR"},
        },
    }
