from datetime import timedelta

from django.test import TestCase
from django.utils import timezone

import horus.testing
from schedules.jobs import release_unpaid
from schedules.models import Lesson


class ReleaseUnpaidTest(TestCase):
    def test_only_old_unpaid_bookings_are_released(self):
        bookings = Lesson.objects.create(name="yoga", places=10).bookings
        last_week = timezone.now() - timedelta(days=7)
        bookings.create(made_at=last_week)
        kept = [bookings.create(made_at=last_week, paid=True), bookings.create()]

        result = horus.testing.run(release_unpaid, {"hours": 24})

        self.assertEqual(result.output, {"released": 1})
        self.assertCountEqual(bookings.all(), kept)
