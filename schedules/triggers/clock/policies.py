from django.db import models


class CatchUp(models.TextChoices):
    COALESCE = "coalesce", "Run once for all missed slots"
    ALL = "all", "Run every missed slot, in order"
    SKIP = "skip", "Skip missed slots"


class Overlap(models.TextChoices):
    SKIP = "skip", "Skip a slot that comes while it is busy"
    WAIT = "wait", "Keep the slot due until it is free"


def default_overlap(catch_up_policy: str) -> Overlap:
    return Overlap.WAIT if catch_up_policy == CatchUp.ALL else Overlap.SKIP
