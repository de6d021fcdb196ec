class CronError(ValueError):
    """An expression or a time zone cannot be used. The message is written for the user."""


def quoted(text: str) -> str:
    """The user's text, short and free of control characters, for use in a message."""
    return repr(text if len(text) <= 60 else text[:57] + "...")
