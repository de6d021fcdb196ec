import gc


def calm() -> None:
    """Call after boot. Python would otherwise scan all of Django, and every run in flight, again and again."""
    gc.freeze()
    gc.set_threshold(100_000, 10, 10)
