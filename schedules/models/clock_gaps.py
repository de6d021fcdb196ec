from django.db import models


class ClockMark(models.Model):
    """One row: the latest time that a beat has read from the database's clock, to half a minute."""

    latest = models.DateTimeField()

    def __str__(self) -> str:
        return str(self.latest)


class ClockGap(models.Model):
    """A stretch of time that no beat saw, because none was running or because the clock jumped over it."""

    since = models.DateTimeField()
    until = models.DateTimeField()
    returned_at = models.DateTimeField(null=True, blank=True, help_text="When the clock came back into it.")

    def __str__(self) -> str:
        return f"{self.since} to {self.until}"
