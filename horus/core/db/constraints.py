"""Lets the database refuse what an enumeration does not name."""

from django.db import models


def only(name: str, field: str, choices: type[models.TextChoices]) -> models.CheckConstraint:
    return models.CheckConstraint(name=name, condition=models.Q(**{f"{field}__in": choices.values}))
