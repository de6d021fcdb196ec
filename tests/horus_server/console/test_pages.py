import re
from importlib import import_module

from django.apps import apps
from django.db import connection
from django.test.utils import CaptureQueriesContext

from horus_server.console.formats import address
from schedules.models import Schedule
from tasks_app.lifecycle.work import Result
from tasks_app.models import Report, Run, Usage
from tasks_app.operations import cancel_task, create_one_off
from tasks_app.operations.subscriptions import create_subscription
from tests.horus_server.console.rows import add_rows, pages
from tests.support import engine

HOSTILE = "<script>x()</script><img src=//t.example/a> [a](javascript:x()) ![](https://t.example/b)"
LIVE_MARKUP = re.compile(r"""<script>x|<img[^>]*t\.example|href=["']?javascript:x""")


def read(console, page):
    response = console.get(page)
    assert response.status_code == 200, page
    return response.text


def test_markup_stays_text_on_every_page(console):
    add_rows(HOSTILE)
    texts = {page: read(console, page) for page in pages(rows_of_each=3)}
    assert [page for page, text in texts.items() if LIVE_MARKUP.search(text)] == []
    assert sum("&lt;script&gt;x" in text for text in texts.values()) > len(texts) / 2


def test_a_remembered_report_is_read_as_markdown(console):
    add_rows("**Late**")
    assert "<strong>Late</strong>" in read(console, address(Report, "change", Report.objects.first().pk))


def test_no_page_makes_more_queries_for_more_rows(console):
    def count(page):
        with CaptureQueriesContext(connection) as queries:
            read(console, page)
        return len(queries)

    add_rows("first")
    before = {page: count(page) for page in pages(rows_of_each=1)}
    add_rows("second")
    add_rows("third")
    assert {page: count(page) for page in before} == before


def test_links_to_filtered_lists_lead_somewhere(console):
    add_rows("shop")
    text = "".join(read(console, page) for page in pages(rows_of_each=1) if page.endswith("/change/"))
    links = dict(re.findall(r'href="(/admin/[^"?]+\?\w+=)([^"&]+)"', text))
    assert len(links) > 5
    for start, value in links.items():
        read(console, start + value)


def test_only_operators_are_let_in(client, manager):
    add_rows("shop")
    client.force_login(manager)
    for page in [*pages(rows_of_each=1), "/admin/schedules/schedule/preview/"]:
        assert client.get(page).url.startswith("/admin/login/"), page


def test_usage_says_when_it_leaves_calls_out_and_can_count_them_all(console, monkeypatch):
    add_rows("shop")
    monkeypatch.setattr("tasks_app.spending.usage.OVERVIEW_CALLS", 3)
    assert "only the calls since" not in read(console, address(Usage))
    monkeypatch.setattr("tasks_app.spending.usage.OVERVIEW_CALLS", 2)
    text = read(console, address(Usage))
    assert "only the calls since" in text and "$0.0200 in 2 calls" in text
    assert "$0.0300 in 3 calls" in read(console, address(Usage, all=""))
    assert ",0.0300000000" in read(console, address(Usage, by="agent", format="csv"))


def test_usage_names_what_is_wrong_with_its_address(console):
    assert "since: Give a period" in read(console, address(Usage, since="soon"))
    assert "by: Give one or more" in read(console, address(Usage, by="colour", format="csv"))
    assert "schedule: " in read(console, address(Usage, schedule="\0"))


def test_schedules_are_filtered_by_tenant_and_state(console):
    add_rows("shop")
    add_rows("research")
    listing = console.get(address(Schedule, tenant="shop", state="failing")).context["cl"]
    assert [str(schedule) for schedule in listing.result_list] == ["shop failed"]


def test_a_run_that_is_put_off_says_what_for(console, operator):
    def page_once_put_off():
        (work,) = engine.start()
        engine.finish([work], Result.put_off(600))
        return read(console, address(Run, "change", work.run_id))

    create_subscription(operator, {"url": "http://127.0.0.1:9/events"})
    task = create_one_off(operator, {"task": "echo"})
    assert "Waiting for a worker that has its code." in page_once_put_off()
    cancel_task(operator, task.pk)
    assert "Waiting for its subscription" in page_once_put_off()


def test_an_upgrade_keeps_failing_schedules_failing(db):
    add_rows("shop")
    Schedule.objects.update(failed_run_id=None)
    import_module("schedules.migrations.0008_failed_runs_and_pauses").fill_failures(apps, None)
    assert [str(schedule) for schedule in Schedule.objects.exclude(failed_run_id=None)] == ["shop failed"]
