from tasks_app.lifecycle.work import Result


class EndTurn(Exception):
    """Ends a turn with this result, from however deep."""

    def __init__(self, result: Result) -> None:
        self.result = result

    @classmethod
    def failure(cls, error: str, *, retryable: bool = True) -> "EndTurn":
        return cls(Result.failure(error, retryable=retryable))
