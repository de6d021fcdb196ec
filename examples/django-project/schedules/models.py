from django.db import models
from django.utils import timezone


class Lesson(models.Model):
    name = models.CharField(max_length=100, unique=True)
    places = models.PositiveIntegerField()


class Booking(models.Model):
    lesson = models.ForeignKey(Lesson, models.CASCADE, related_name="bookings")
    made_at = models.DateTimeField(default=timezone.now)
    paid = models.BooleanField(default=False)
