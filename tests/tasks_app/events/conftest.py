import pytest

from tasks_app.models import Job, Kind
from tasks_app.operations.subscriptions import create_subscription


@pytest.fixture
def subscription(operator, receiver):
    return create_subscription(operator, {"url": receiver.url("/events")})


@pytest.fixture
def queued():
    """Gives the bodies of the events that have been queued, oldest first."""

    def bodies(**which):
        return list(
            Job.objects.filter(kind=Kind.EVENT, **which).order_by("pk").values_list("body", flat=True)
        )

    return bodies
