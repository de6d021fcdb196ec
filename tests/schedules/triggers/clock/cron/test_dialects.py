"""Other schedulers' expressions: each is named, and what is offered fires at the same times."""

import re
import shutil
import subprocess
from datetime import UTC, datetime
from itertools import islice

import pytest
from dateutil.rrule import rrulestr

from schedules.triggers.clock.cron import Clock, CronError, intervals, normalise, warnings_about

# A Monday.
START = datetime(2026, 6, 1, tzinfo=UTC)
COUNT = 40


def refusal(text):
    with pytest.raises(CronError) as refused:
        normalise(text)
    return str(refused.value)


def offered_slots(text, dialect, count=COUNT):
    """Those after the start."""
    message = refusal(text)
    assert dialect in message
    offer = re.search(r"Write '([^']+)'", message)[1]
    if intervals.is_interval(offer):
        return [START + intervals.period_of(offer) * number for number in range(1, count + 1)]
    return Clock.of(offer, "UTC").upcoming(START, count)


def slots_of(rule):
    return list(islice(rrulestr(rule, dtstart=START).xafter(START), COUNT))


@pytest.mark.parametrize(
    "rule",
    [
        "FREQ=DAILY;BYHOUR=9",
        "RRULE:FREQ=WEEKLY;INTERVAL=1;WKST=SU;BYDAY=MO,SU;BYHOUR=9,17;BYMINUTE=30;BYSECOND=15",
        "FREQ=MONTHLY;BYMONTHDAY=1,-1,31;BYHOUR=0",
        "FREQ=MONTHLY;BYDAY=+2TU,-1FR;BYHOUR=8",
        "FREQ=YEARLY;BYMONTH=11;BYDAY=4TH;BYHOUR=12",
        "FREQ=HOURLY;BYDAY=SA",
        "FREQ=MINUTELY;BYHOUR=9",
        "FREQ=SECONDLY;BYMINUTE=5",
        "freq=minutely;interval=90",
    ],
)
def test_the_offer_for_an_rrule_fires_when_dateutil_does(rule):
    assert offered_slots(rule, "RRULE") == slots_of(rule)


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="It needs systemd.")
@pytest.mark.parametrize(
    "event",
    [
        "Mon..Fri *-*-* 09:00",
        "Sat,Sunday 10:05:30 UTC",
        "Fri..Sun",
        "*:0/15",
        "*-*-* 08..18/4:00",
        "*-01,07-01",
        "*-*-02/10 00:10",
        "*-*~01 23:00",
        "Mon *-*-08..14 06:00",
        "OnCalendar=weekly",
        "quarterly",
    ],
)
def test_the_offer_for_a_calendar_event_fires_when_systemd_does(event):
    options = [f"--iterations={COUNT}", f"--base-time=@{START.timestamp():.0f}"]
    command = [shutil.which("systemd-analyze"), "calendar", *options, event.removeprefix("OnCalendar=")]
    printed = subprocess.check_output(command, env={"TZ": "UTC"}, text=True)
    slots = [datetime.fromisoformat(f"{time}Z") for time in re.findall(r": \w{3} (\S+ \S+) UTC", printed)]

    assert offered_slots(event, "systemd") == slots


@pytest.mark.parametrize(
    ("text", "dialect", "meaning"),
    [
        ("cron(0 12 * * ? *)", "EventBridge", "FREQ=DAILY;BYHOUR=12"),
        ("cron(0 9 ? * 2-6 *)", "EventBridge", "FREQ=DAILY;BYDAY=MO,TU,WE,TH,FR;BYHOUR=9"),
        ("0 9 ? * 1,7 *", "EventBridge", "FREQ=DAILY;BYDAY=SU,SA;BYHOUR=9"),
        ("cron(0 0 ? * 2/2 *)", "EventBridge", "FREQ=DAILY;BYDAY=MO,WE,FR"),
        ("cron(0 0 ? * 3#2 *)", "EventBridge", "FREQ=MONTHLY;BYDAY=2TU"),
        ("cron(0 0 ? * L *)", "EventBridge", "FREQ=WEEKLY;BYDAY=SA"),
        ("cron(5/20 0 L * ? *)", "EventBridge", "FREQ=MONTHLY;BYMONTHDAY=-1;BYMINUTE=5,25,45"),
        ("rate(7 minutes)", "EventBridge", "FREQ=MINUTELY;INTERVAL=7"),
        ("rate(1 day)", "EventBridge", "FREQ=DAILY"),
        ("30 0 12 ? * 6L *", "Quartz", "FREQ=MONTHLY;BYDAY=-1FR;BYHOUR=12;BYSECOND=30"),
        ("PT1H30M", "ISO 8601", "FREQ=MINUTELY;INTERVAL=90"),
        ("R/PT1M5S", "ISO 8601", "FREQ=SECONDLY;INTERVAL=65"),
    ],
)
def test_other_offers_fire_as_their_dialects_document(text, dialect, meaning):
    assert offered_slots(text, dialect) == slots_of(meaning)


WITHOUT_AN_EQUAL = {
    "EventBridge": [
        *("cron(0 12 * * ? 2030)", "cron(0 0 15W * ? *)", "cron(0 0 13 * 6 *)", "cron(0 0 ? * 0 *)"),
        *("cron(0 12 * * *)", "rate(2 weeks)", "rate(0 minutes)", "at(2030-01-01T09:00:00)"),
    ],
    "Quartz": ["0 0 12 * * ? 2030"],
    "systemd": ["Fri *-*-13", "2030-*-* 09:00", "*-02~03", "*:*:0.5", "OnCalendar=soon", "OnBootSec=5min"],
    "RRULE": [
        *("FREQ=DAILY", "FREQ=WEEKLY;BYHOUR=9", "FREQ=WEEKLY;INTERVAL=2;BYDAY=MO;BYHOUR=9"),
        *("FREQ=DAILY;BYHOUR=9;COUNT=3", "FREQ=YEARLY;BYDAY=1MO;BYHOUR=9", "FREQ=DAILY;BYDAY=1MO;BYHOUR=9"),
        *("FREQ=MONTHLY;BYDAY=FR;BYMONTHDAY=13;BYHOUR=9", "FREQ=MONTHLY;BYMONTHDAY=-15;BYHOUR=9", "FREQ="),
        "DTSTART:20300101T093000Z\nRRULE:FREQ=DAILY;BYHOUR=9",
    ],
    "ISO 8601": ["P1M", "R5/PT1H"],
}


@pytest.mark.parametrize(
    ("dialect", "text"), [(dialect, text) for dialect, texts in WITHOUT_AN_EQUAL.items() for text in texts]
)
def test_nothing_is_offered_where_the_times_would_differ(dialect, text):
    message = refusal(text)

    assert dialect in message
    assert "no equal expression" in message


def test_an_offer_says_what_it_depends_on():
    assert "if the rule starts on the hour" in refusal("FREQ=DAILY;BYHOUR=9")
    assert "Set timezone to Europe/Rome" in refusal("Mon 09:00 Europe/Rome")
    assert "UTC" in refusal("cron(0 12 * * ? *)")


@pytest.mark.parametrize(
    ("cron", "chosen", "quartz"),
    [
        ("0 0 9 ? * 2-6", "Tuesday through Saturday", "MON-FRI"),
        ("0 9 ? * 1,7", "Sunday and Monday", "SUN,SAT"),
        ("0 0 9 ? * 6l", "the last Saturday of the month", "FRIL"),
        ("0 0 9 ? * 2#1", "the first Tuesday of the month", "MON#1"),
    ],
)
def test_numbered_weekdays_beside_a_question_mark_get_a_warning(cron, chosen, quartz):
    (warning,) = warnings_about(normalise(cron))
    theirs, ours = (
        f"{cron.rpartition(' ')[0]} {names}" for names in re.findall(r"(?:write|or) '(\S+)'", warning)
    )

    assert f"means {chosen} here" in warning
    assert theirs.endswith(f" {quartz}")
    assert Clock.of(ours, "UTC") == Clock.of(cron, "UTC")
    assert warnings_about(theirs) == warnings_about(ours) == []


@pytest.mark.parametrize(
    "cron",
    ["0 9 * * 2-6", "0 0 9 1 * ?", "0 9 ? * */2", "0 9 ? * 0-4", "0 9 ? * 1-7", "@every 5m", "? ? ? ? !"],
)
def test_weekdays_that_leave_no_doubt_get_no_warning(cron):
    assert warnings_about(cron) == []
