import json
import random
import re
from datetime import UTC, datetime, timedelta

import pytest
from celery import Celery
from celery.schedules import crontab

from schedules.importers import celery_beat, celery_timing
from schedules.importers.report import LeftOut
from schedules.triggers.clock.cron import zone
from schedules.triggers.clock.timing import Timing, counted_from
from tasks_app.targets.handler.built_in.celery_relay import WEEKDAYS
from tests.support.engine import at

NOW = at("2026-06-01T12:00:30")
HOURLY = {"every": 1, "period": "hours"}
AT_NINE = dict.fromkeys(celery_timing.CRONTAB_FIELDS, "*") | {
    "minute": "0",
    "hour": "9",
    "timezone": "Asia/Tokyo",
}
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")


def dump(**fields):
    """One periodic task. A dictionary as `interval`, `crontab` or `clocked` is that schedule's row."""
    task = {
        "name": "job",
        "task": "shop.job",
        "queue": "q",
        "date_changed": "2026-06-01T11:20:00.5Z",
        **fields,
    }
    rows = {f"{kind}schedule": row for kind, row in fields.items() if isinstance(row, dict)}
    rows["periodictask"] = {name: 1 if isinstance(value, dict) else value for name, value in task.items()}
    objects = [
        {"model": f"django_celery_beat.{model}", "pk": 1, "fields": row} for model, row in rows.items()
    ]
    return json.dumps(objects, indent=2, ensure_ascii=False)


def convert(**fields):
    return celery_beat.convert(dump(**fields).encode(), None, queue=None, now=NOW)


def slots(schedule):
    start, end = (
        schedule.get(name) and datetime.fromisoformat(schedule[name]) for name in ("starts_at", "ends_at")
    )
    timing = Timing(
        schedule["cron"], schedule["timezone"], start, end, counted_from(schedule["cron"], start or NOW)
    )
    return [f"{slot:%m-%d %H:%M:%S}" for slot in timing.upcoming(NOW, 3)]


def random_field(rng, low, high, names=()):
    def value():
        number = rng.randint(low, high)
        return names[number - low] if names and rng.random() < 0.3 else number

    def item():
        step = rng.choice([2, 3, 5, 7, 90])
        return rng.choice(
            [f"{value()}", f"{value()}", f"{value()}-{value()}", f"{value()}-{value()}/{step}", f"*/{step}"]
        )

    return "*" if rng.random() < 0.25 else ",".join(item() for _ in range(rng.choice([1, 1, 1, 2, 3])))


def test_imported_crontabs_fire_when_celerys_own_do():
    rng, forms = random.Random(9), set()
    apps = {
        name: Celery(fixups=[], set_as_current=False) for name in ("UTC", "Asia/Kolkata", "Pacific/Honolulu")
    }
    for _ in range(250):
        fields = {
            "minute": random_field(rng, 0, 59),
            "hour": random_field(rng, 0, 23),
            "day_of_month": rng.choice([random_field(rng, 1, 31)] * 4 + ["8-14", "1-7,15-21", "29-31"]),
            "month_of_year": random_field(rng, 1, 12, MONTHS),
            "day_of_week": random_field(rng, 0, 6, WEEKDAYS),
        }
        timezone = rng.choice(list(apps))
        apps[timezone].conf.timezone = timezone
        try:
            theirs = crontab(**fields, app=apps[timezone])
        except ValueError:
            with pytest.raises(LeftOut):
                celery_timing.calendar(fields)
            continue
        ours = celery_timing.calendar(fields)
        forms |= {"only_on"} if ours.only_on else set(re.findall(r"#|\*/31,|\*/7,", ours.cron))
        for _ in range(3):
            moment = NOW + timedelta(minutes=rng.randrange(2_000_000))
            for _ in range(3):
                last, delta, _now = theirs.remaining_delta(moment.astimezone(zone(timezone)))
                moment = ours.next_after(moment, timezone)
                assert moment == (last + delta).astimezone(UTC), (fields, ours)
    assert forms == {"only_on", "#", "*/31,", "*/7,"}


def test_a_task_comes_out_disabled_with_its_options():
    report = convert(
        crontab=AT_NINE, args="[1]", kwargs='{"a": 2}', priority=0, expire_seconds=60, headers=""
    )

    assert report.schedules["job"] == {
        "name": "job",
        "cron": "0 9 * * *",
        "timezone": "Asia/Tokyo",
        "task": "horus.celery",
        "payload": {
            "task": "shop.job",
            "args": [1],
            "kwargs": {"a": 2},
            "queue": "q",
            "priority": 0,
            "expire_seconds": 60,
            "headers": {"periodic_task_name": "job", "celery_beat_task": True},
        },
        "timeout_secs": 300,
        "catch_up_policy": "coalesce",
        "overlap": "wait",
        "max_attempts": 1,
        "enabled": False,
    }
    assert not [note for note in report.notes if "job:" in note]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"interval": HOURLY}, ["06-01 12:20:00", "06-01 13:20:00", "06-01 14:20:00"]),
        (
            {"interval": {"every": 2, "period": "days"}, "last_run_at": "2026-05-31T07:00:09Z"},
            ["06-02 07:00:09", "06-04 07:00:09", "06-06 07:00:09"],
        ),
        (
            {"interval": HOURLY, "start_time": "2026-07-01T00:00:00Z", "expires": "2026-07-01T02:00:00Z"},
            ["07-01 00:00:00", "07-01 01:00:00"],
        ),
        (
            {
                "crontab": AT_NINE,
                "start_time": "2026-07-01T09:00:00+09:00",
                "expires": "2026-07-02T12:00:00Z",
            },
            ["07-01 00:00:00", "07-02 00:00:00"],
        ),
        ({"interval": {"every": 50, "period": "minutes"}, "one_off": True}, ["06-01 12:10:00"]),
        ({"crontab": AT_NINE, "one_off": True}, ["06-02 00:00:00"]),
        (
            {"crontab": AT_NINE | {"day_of_month": "13", "day_of_week": "5"}, "one_off": True},
            ["11-13 00:00:00"],
        ),
        ({"clocked": {"clocked_time": "2028-02-29T10:00:00Z"}, "one_off": True}, ["02-29 10:00:00"]),
        ({"clocked": {"clocked_time": "2026-12-31T23:59:59Z"}, "one_off": True}, ["12-31 23:59:59"]),
    ],
)
def test_intervals_bounds_and_one_offs_keep_their_times(fields, expected):
    assert slots(convert(**fields).schedules["job"]) == expected


@pytest.mark.parametrize(
    ("fields", "why"),
    [
        ({"interval": HOURLY, "enabled": False}, "It is disabled"),
        ({"interval": HOURLY, "expires": "2026-01-01T00:00:00Z"}, "It expired at 2026-01-01"),
        ({"crontab": AT_NINE, "expires": "2026-06-01T13:00:00Z"}, "expires before its next run"),
        ({"interval": HOURLY, "one_off": True, "total_run_count": 1}, "has run"),
        ({"clocked": {"clocked_time": "2026-01-01T00:00:00Z"}}, "was due at 2026-01-01"),
        ({"interval": {"every": 1_500_000, "period": "microseconds"}}, "1.5 s is not a whole number"),
        ({"interval": {"every": 2_000_000_000, "period": "days"}}, "too long"),
        ({"interval": {"every": 1, "period": "weeks"}}, "period: "),
        ({"interval": 7}, "interval schedule is not in the dump"),
        ({"solar": 1}, "no solar schedules"),
        ({}, "no schedule"),
        ({"crontab": AT_NINE | {"day_of_week": "7"}}, "Celery cannot read its crontab"),
        ({"crontab": AT_NINE | {"timezone": "Mars"}}, "not a known time zone"),
        ({"interval": HOURLY, "args": "['python']"}, "args: It is not JSON"),
        ({"interval": HOURLY, "kwargs": "[]"}, "kwargs: It is not a JSON object"),
        ({"interval": HOURLY, "args": "[NaN]"}, "must be finite"),
        ({"interval": HOURLY, "start_time": "soon"}, "start_time: "),
    ],
)
def test_what_cannot_be_carried_over_is_listed(fields, why):
    report = convert(**fields)

    assert not report.schedules
    (note,) = report.notes
    assert re.match(f"Left out: job: .*{why}", note)


def test_friday_the_thirteenth_is_left_to_the_handler_and_listed():
    report = convert(crontab=AT_NINE | {"day_of_month": "13", "day_of_week": "fri"})

    schedule = report.schedules["job"]
    assert schedule["cron"] == "0 9 13 * *"
    assert schedule["payload"]["only_on"] == {"weekdays": ["FRI"], "timezone": "Asia/Tokyo"}
    assert "sends the task only on FRI" in report.notes[0]


@pytest.mark.parametrize(("timezone", "is_noted"), [("Europe/Rome", True), ("Asia/Tokyo", False)])
def test_clock_changes_are_noted_where_there_are_any(timezone, is_noted):
    notes = convert(crontab=AT_NINE | {"timezone": timezone}).notes

    assert any("When clocks change" in note for note in notes) == is_noted


def test_a_task_with_no_queue_is_listed_unless_one_is_given(importer):
    content = dump(interval=HOURLY, queue=None)
    bare, directed = importer("celery-beat", content), importer("celery-beat", content, "--queue", "main")

    assert (bare.only["payload"]["queue"], directed.only["payload"]["queue"]) == ("celery", "main")
    assert ["It names no queue" in imported.notes for imported in (bare, directed)] == [True, False]


def test_what_has_no_zone_needs_one(importer):
    naive = dump(interval=HOURLY, date_changed="2026-06-01T11:20:00")
    zoneless = dump(crontab=AT_NINE | {"timezone": None})

    assert "Give --timezone" in importer.refused("celery-beat", naive)
    assert "Give --timezone" in importer.refused("celery-beat", zoneless)
    assert (
        importer("celery-beat", naive, "--timezone", "Asia/Tokyo").only["starts_at"] == "2026-06-01T03:20:00Z"
    )
    assert importer("celery-beat", zoneless, "--timezone", "Europe/Rome").only["timezone"] == "Europe/Rome"


def test_an_untidy_dump_gives_the_same_result_as_a_clean_one(importer):
    content = dump(name="日報 📈", crontab=AT_NINE, args='["שלום"]')
    clean = importer("celery-beat", content)

    assert (clean.only["name"], clean.only["payload"]["args"]) == ("日報 📈", ["שלום"])
    for untidy in (
        content.encode("utf-8-sig"),
        content.encode("utf-16"),
        content.replace("\n", "\r\n\r\n").replace("  ", "\t"),
        json.dumps(json.loads(content)[::-1]),
    ):
        assert importer("celery-beat", untidy).text == clean.text


@pytest.mark.parametrize(
    ("content", "why"),
    [
        ("", "It is not JSON"),
        (b"[\xff]", "It is not JSON"),
        ("[" * 100_000, "It is not JSON"),
        ('{"job": {}}', "not a list of Django's objects"),
        ('[{"model": "auth.user", "pk": 1, "fields": {}}]', "It has no jobs"),
    ],
    ids=["empty", "bytes", "deep", "object", "another app"],
)
def test_an_unusable_dump_gets_one_line_and_no_output(importer, content, why):
    assert why in importer.refused("celery-beat", content)


def test_a_rare_job_that_falls_due_during_the_switch_is_listed():
    def notes(last_run_at):
        return " ".join(convert(interval={"every": 30, "period": "days"}, last_run_at=last_run_at).notes)

    assert "job: Its next run is due at 2026-06-01T11:58:00Z" in notes("2026-05-02T11:58:00Z")
    assert "is due at" not in notes("2026-05-20T11:58:00Z")
