"""A form is opened, someone else changes its row, and then the form is saved."""

from functools import partial

import pytest
from django.test import Client

from horus.accounts.operations import update_account, update_tenant
from horus_server.console.formats import address
from schedules.operations import create_schedule, update_schedule
from tasks_app.targets.agent.profiles import create_agent, update_agent
from tasks_app.targets.delivery.channels import create_channel, update_channel
from tests.horus_server.console.rows import send_back
from tests.support.racing import at_once, needs_row_locks

URL = "https://shop.example/cron?token=hush1"


def open_form(console, row, name="edit"):
    return console.get(address(type(row), name, row.pk))


def reread(row):
    return type(row).objects.get(pk=row.pk)


def conflicts(page):
    errors = page.context["form"].errors
    return [name for name, messages in errors.items() if messages[-1].startswith("Someone else changed")]


@pytest.fixture
def schedule(operator):
    target = {"handler_url": URL, "headers": {"X-Key": "hush2"}, "body": {"a": 1}}
    return create_schedule(operator, {"name": "sync", "cron": "@daily", **target})


@pytest.fixture
def edit(operator, schedule):
    return lambda **fields: update_schedule(operator, schedule.id, fields)


def test_a_schedule_keeps_what_others_changed(console, schedule, edit):
    page = open_form(console, schedule)
    headers = {"X-Key": "hush3", "X-More": "hush4"}
    edit(enabled=False, headers=headers, body={"a": True}, ends_at="2090-01-01T00:00:00Z")
    send_back(console, page, name="stock")
    saved = reread(schedule)
    assert (saved.job.name, saved.enabled, saved.job.headers) == ("stock", False, headers)
    assert saved.job.body["a"] is True
    assert saved.ends_at.year == 2090


def test_every_other_row_keeps_what_others_changed(console, owner):
    agent = create_agent({"name": "helper", "model": "openai:gpt-5"})
    channel = create_channel({"name": "chat", "url": "json://127.0.0.1:9"})
    for row, update, theirs, mine in (
        (owner, update_account, {"is_active": False, "roles": {"manager"}}, {"email": "new@example.com"}),
        (owner.tenant, update_tenant, {"daily_budget_usd": 1}, {"monthly_budget_usd": 2}),
        (agent, update_agent, {"active": False, "tools": ["fetch_url"]}, {"name": "aide"}),
        (channel, update_channel, {"tenants": ["*"], "url": "json://127.0.0.1:9/new"}, {"name": "talk"}),
    ):
        page = open_form(console, row)
        update(row, theirs)
        send_back(console, page, **mine)
        assert {name: getattr(reread(row), name) for name in theirs | mine} == theirs | mine


def test_a_conflict_is_told_and_what_was_typed_can_be_saved_after_all(console, schedule, edit):
    page = open_form(console, schedule)
    edit(name="<b>theirs", enabled=False)
    page = send_back(console, page, name="mine", cron="@hourly")
    assert conflicts(page) == ["name"]
    assert "someone else changed: Name." in page.text
    assert "Someone else changed this to: &lt;b&gt;theirs" in page.text
    assert (reread(schedule).job.name, reread(schedule).cron) == ("<b>theirs", schedule.cron)

    send_back(console, page)
    saved = reread(schedule)
    assert (saved.job.name, saved.enabled) == ("mine", False)
    assert saved.cron != schedule.cron


def test_a_refused_form_that_is_saved_again_undoes_nothing(console, schedule, edit):
    page = open_form(console, schedule)
    edit(enabled=False)
    page = send_back(console, page, name="mine", body="{")
    edit(jitter_secs=9)
    send_back(console, page, body="")
    saved = reread(schedule)
    assert (saved.job.name, saved.job.body, saved.enabled, saved.jitter_secs) == ("mine", None, False, 9)


def test_the_same_change_by_both_is_no_conflict(console, schedule, edit):
    page = open_form(console, schedule)
    edit(name="same", enabled=False)
    assert "Saved same." in send_back(console, page, name="same", enabled=False).text


@pytest.mark.parametrize(
    ("theirs", "mine"),
    [
        ({"headers": {"X-Key": "hush3"}}, {"headers": "X-Key: mine"}),
        ({"handler_url": f"{URL}hush3"}, {"handler_url": "https://shop.example/cron?token=mine"}),
        ({"handler_url": f"{URL}hush3", "headers": {"X-Key": "hush2"}}, {"headers": "X-Key: mine"}),
        ({"task": "echo"}, {"method": "PUT"}),
    ],
)
def test_a_change_behind_a_mask_or_of_the_target_is_a_conflict(console, schedule, edit, theirs, mine):
    opened = open_form(console, schedule)
    edit(**theirs)
    page = send_back(console, opened, **mine)
    assert conflicts(page) == [*mine]
    assert "hush" not in opened.text + page.text


def test_a_channels_url_conflicts_without_being_shown(console):
    channel = create_channel({"name": "chat", "url": "json://127.0.0.1:9/hush1"})
    opened = open_form(console, channel)
    update_channel(channel, {"url": "json://127.0.0.1:9/hush2"})
    page = send_back(console, opened, url="json://127.0.0.1:9/hush3")
    assert conflicts(page) == ["url"]
    assert "hush" not in opened.text + page.text


def test_a_password_that_was_set_meanwhile_is_a_conflict(console, owner):
    first, second = (open_form(console, owner, "password") for _ in range(2))
    send_back(console, first, password="the first long one", again="the first long one")
    page = send_back(console, second, password="the second long one", again="the second long one")
    assert conflicts(page) == ["password"]
    assert reread(owner).check_password("the first long one")


@needs_row_locks
def test_of_forms_saved_at_once_only_one_changes_a_field(transactional_db, operator, schedule):
    consoles = {name: Client() for name in "abcd"}
    for console in consoles.values():
        console.force_login(operator)
    for row in (schedule, create_agent({"name": "helper", "model": "openai:gpt-5"})):
        pages = at_once(
            partial(send_back, console, open_form(console, row), name=name)
            for name, console in consoles.items()
        )
        assert sum("Someone else changed this" in page.text for page in pages) == 3
