import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from schedules.triggers.clock.cron import Clock, CronError, describe, normalise, zone
from tests.support.engine import at


def refusal(function, text):
    with pytest.raises(CronError) as refused:
        function(text)
    return str(refused.value)


@pytest.mark.parametrize(
    ("cron", "advice"),
    [
        ("", "such as '0 9 * * MON-FRI'"),
        ("* * * *", "this has 4"),
        ("daily", "Write '@daily'"),
        ("@often", "Use one of @hourly"),
        ("@reboot", "Use a one-off task"),
        ("@daily /usr/bin/backup", "Write '@daily' alone"),
        ("every 90m", "'@every 90m'"),
        ("every 120m", "Write 'every 2h'"),
        ("every 0m", "cannot be zero"),
        ("every 5", "'every 5m'"),
        ("0 9 * * * /usr/bin/backup --all", "Write '0 9 * * *', and give the schedule its target"),
        ("0 9 * * MON root backup", "Write '0 9 * * MON', and give the schedule its target"),
        ("0 0 12 * * * 2030", "is a year, which is not supported. Write '0 0 12 * * *'."),
        ("0 0 12 * * 2 *", "Monday is 1 here and 2 in Quartz"),
        ("CRON_TZ=Europe/Rome 0 9 * * *", "Write '0 9 * * *', and set timezone to Europe/Rome."),
        ("TZ=UTC 0 9", "Remove it, and set timezone to UTC."),
        ("0 9 * * * Europe/Rome", "Write '0 9 * * *', and set timezone to Europe/Rome."),
        ("Asia/Tokyo 0 0 9 * * MON", "Write '0 0 9 * * MON', and set timezone to Asia/Tokyo."),
        ("0 9 * * * (UTC)", "set timezone to UTC."),
        ("@daily TZ=UTC", "Write '@daily', and set timezone to UTC."),
        ("@every 90m UTC", "Write '@every 90m', and set timezone to UTC."),
        ("0 9 * * * PST", "set timezone. 'PST' is not a known time zone"),
        ("0 9 * * * +02:00", "An offset does not say"),
        ("0 9 * * * Europe/Berln", "Did you mean 'Europe/Berlin'?"),
        ("0 9 * * * bin/backup", "looks like a crontab command"),
        ("0 9 * * * report UTC", "looks like a crontab command"),
        ("H * * * *", "Choose the minute yourself"),
        ("*/90 * * * *", "Use a step from 1 to 60"),
        ("0 24 * * *", "hour field. Use 0 to 23"),
        ("0 0 15W * *", "day-of-month field. Use 1 to 31"),
        ("? 9 * * *", "minute field"),
        ("0 9 * * MON#6", "Use #1 to #5"),
        ("0,,30 * * * *", "Remove the extra comma"),
        ("0 0 30 2 *", "write L for its last day"),
        ("0 9 * * 1\u20135", r"'\u2013'. Retype it"),
        pytest.param("0," * 250 + "0 * * * *", "longer than 500", id="long"),
    ],
)
def test_a_refusal_says_what_to_write_and_what_it_suggests_is_accepted(cron, advice):
    message = refusal(normalise, cron)

    assert advice in message
    for suggestion in re.findall(r"(?:Write|Use|or) '([^']+)'", message.partition("set timezone")[0]):
        normalise(suggestion)


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("CET+1", "An offset does not say when the clocks change"),
        ("+02:00", "An offset does not say when the clocks change"),
        ("europe/rome", "Write 'Europe/Rome'"),
        ("New York", "Write 'America/New_York'"),
        ("Europe/Berln", "Did you mean 'Europe/Berlin'?"),
        *((name, "Use an IANA name") for name in ("", "PST", "Europe", "Factory", "localtime", "../zones")),
    ],
)
def test_an_unknown_zone_is_refused_with_advice(name, advice):
    assert advice in refusal(zone, name)


PIECES = [*"*/-,?#L 0157", "* ", "* * * ", "31", "60", "2030", "MON", "feb", "@", "every ", "m", "\n", "\0"]


@settings(derandomize=True, database=None, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=4), st.integers(0, 5))
def test_any_field_is_refused_in_one_line_or_can_be_stored_described_and_fired(pieces, position):
    fields = ["*"] * 6
    fields[position] = "".join(pieces)
    try:
        stored = normalise(" ".join(fields))
    except CronError as error:
        assert str(error).isprintable()
    else:
        assert normalise(stored) == stored
        assert describe(stored)
        assert Clock.of(stored, "UTC").next_after(at("2026-06-01")) > at("2026-06-01")
