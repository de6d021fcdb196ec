"""A compiled query gives what the ORM gives, and its plan does not outlast a small table."""

from uuid import uuid4

import pytest
from django.db import connection

from horus.core.db import sql
from horus.core.db.compiled import columns, compiled, instance
from horus.core.db.postgresql import base
from tasks_app.models import Job, Origin
from tasks_app.operations import create_one_off


def one_offs(ids, made_by):
    return Job.objects.filter(pk__among=ids, created_at__lte=made_by, origin=Origin.ONE_OFF).order_by("pk")


@compiled
def read_one_offs(ids, made_by):
    return one_offs(ids, made_by).values_list(*columns(Job))


@pytest.mark.parametrize("strangers", [0, sql.SMALL_BATCH])
def test_it_reads_what_the_orm_reads(time, operator, strangers):
    fields = {"handler_url": "https://shop.example/?key=it's", "headers": {"A": "100%"}, "body": {"b": [1]}}
    jobs = []
    for _ in range(4):
        jobs.append(create_one_off(operator, fields).job)
        time.advance(seconds=1)
    ids = [job.pk for job in jobs[1:]] + [uuid4() for _ in range(strangers)]
    made_by = Job.objects.get(pk=jobs[2].pk).created_at

    found = [instance(Job, row) for row in read_one_offs(ids, made_by)]

    assert found == jobs[1:3]
    for ours, theirs in zip(found, one_offs(ids, made_by), strict=True):
        assert [getattr(ours, name) for name in columns(Job)] == [
            getattr(theirs, name) for name in columns(Job)
        ]
    assert read_one_offs([], made_by) == []


def test_a_plan_that_was_made_for_a_small_table_is_made_again(postgres, transactional_db, monkeypatch):
    def scans_it_all():
        count = "SELECT pg_stat_get_xact_numscans('growing'::regclass)"
        before = sql.rows(count)
        assert sql.prepared_rows("SELECT id FROM growing WHERE id = %(id)s", id=1) == [(1,)]
        return sql.rows(count) > before

    monkeypatch.setattr(base, "REPLAN_SECONDS", 3600)
    with connection.cursor() as cursor:
        cursor.execute("BEGIN; CREATE TABLE growing (id int PRIMARY KEY)")
        try:
            cursor.execute("INSERT INTO growing VALUES (1); ANALYZE growing")
            assert scans_it_all()
            cursor.execute("INSERT INTO growing SELECT generate_series(2, 20000)")
            assert scans_it_all()
            monkeypatch.setattr(base, "REPLAN_SECONDS", 0)
            assert not scans_it_all()
        finally:
            cursor.execute("ROLLBACK")


def test_making_plans_again_is_not_counted_as_a_query(postgres, db, monkeypatch, django_assert_num_queries):
    monkeypatch.setattr(base, "REPLAN_SECONDS", 0)
    with django_assert_num_queries(2):
        assert sql.prepared_rows("SELECT 1") + sql.prepared_rows("SELECT 2") == [(1,), (2,)]
