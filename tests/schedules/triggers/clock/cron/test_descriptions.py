import pytest

from schedules.triggers.clock.cron import describe, normalise


@pytest.mark.parametrize(
    ("typed", "stored"),
    [
        (" @Daily ", "0 0 * * *"),
        ("Every 15 minutes", "*/15 * * * *"),
        ("every 10s", "*/10 * * * * *"),
        ("every 60m", "0 * * * *"),
        ("every 24h", "0 0 * * *"),
        ("00  9\t* *   mon", "00 9 * * mon"),
    ],
)
def test_shorthand_is_stored_as_cron_and_the_rest_as_typed(typed, stored):
    assert normalise(typed) == stored


@pytest.mark.parametrize(
    ("cron", "words"),
    [
        ("* * * * * *", "Every second"),
        ("* * * * *", "Every minute"),
        ("*/15 * * * *", "Every 15 minutes"),
        ("0,15,30,45 * * * *", "Every 15 minutes"),
        ("*/59 * * * *", "At minutes 0 and 59 of every hour"),
        ("@hourly", "Every hour"),
        ("0 */6 * * *", "Every 6 hours"),
        ("0 */5 * * *", "At 00:00, 05:00, 10:00, 15:00 and 20:00"),
        ("30 9-17 * * *", "Every hour, 09:30 through 17:30"),
        ("*/10 22-2 * * *", "Every 10 minutes, from 22:00 to 02:59"),
        ("15 30 9 * * 1-5", "At 09:30:15, on Monday through Friday"),
        ("0 9 * * FRI-MON", "At 09:00, on Friday through Monday"),
        ("0 9 * * 7", "At 09:00, on Sunday"),
        ("0 9 * * MON#2", "At 09:00, on the second Monday of the month"),
        ("0 9 * * FRIL", "At 09:00, on the last Friday of the month"),
        ("0 0 1,L * *", "At 00:00, on day 1 and the last day of the month"),
        ("0 9 13 * FRI", "At 09:00, on day 13 of the month, and also on Friday"),
        ("0 9 */15 * MON", "At 09:00, on days 1, 16 and 31 of the month, but only if it is Monday"),
        ("0 9 1-31 * MON", "At 09:00"),
        ("0 0 1 NOV-FEB *", "At 00:00, on day 1 of the month, only in November through February"),
    ],
)
def test_the_description_says_what_will_happen_however_it_was_spelt(cron, words):
    assert describe(cron) == words
