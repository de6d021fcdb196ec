import gc


def calm() -> None:
    """Call after boot. Python would otherwise keep scanning all of Django, and every run in flight."""
    gc.freeze()
    gc.set_threshold(100_000, 10, 10)
