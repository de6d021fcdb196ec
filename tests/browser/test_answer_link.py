"""The pages that messages link to, on a phone."""

import pytest
from playwright.sync_api import expect

from schedules import operations
from tasks_app.lifecycle.work import Result
from tasks_app.models import Agent, Job, Run, RunStatus
from tasks_app.targets.delivery.answer_links import with_link
from tests.browser.accessibility import overflows, serious_violations
from tests.support import engine

CALL = 'May the agent call pay with {"to": "<script>alert(1)</script> **x**", "note": "' + "x" * 300 + '"}?'
QUESTION = "Which **supplier**? ![x](https://tracker.example/p.png) <img src=https://tracker.example/q.png>"


@pytest.fixture
def delivered(page, live_server, settings, owner):
    """Gives the message that a run with this result sends."""
    settings.HORUS_PUBLIC_URL = live_server.url
    page.set_viewport_size({"width": 390, "height": 800})
    Agent.objects.create(name="helper", model="tiny")

    def delivered(actor, target, result):
        fields = {"name": "Suppliers", "cron": "@daily", "deliver_to": ["email"], **target}
        operations.run_now(actor, operations.create_schedule(actor, fields).id)
        engine.finish(engine.start(), result)
        return Job.objects.get(origin="delivery").body

    return delivered


@pytest.mark.parametrize(
    ("scheme", "awaiting", "keys", "verdict", "reply"),
    [
        ("light", "approval", ["Enter", "Tab", "Enter"], "Approved", {"approve": True, "reason": "Fine"}),
        ("dark", "approval", ["Tab", "Tab", "Space"], "Denied", {"approve": False, "reason": "Fine"}),
        ("dark", "answer", ["Tab", "Enter"], "Answered", {"answer": "Fine"}),
    ],
)
def test_a_question_is_decided_by_keyboard(page, delivered, owner, scheme, awaiting, keys, verdict, reply):
    paused = Result(
        RunStatus.PAUSED, question=CALL if awaiting == "approval" else QUESTION, awaiting=awaiting
    )
    message = delivered(owner, {"agent": "helper", "prompt": "Hi"}, paused)
    page.emulate_media(color_scheme=scheme)
    page.goto(with_link(message, "email")["answer_link"])

    expect(page.locator("form")).to_contain_text(
        CALL if awaiting == "approval" else "Which supplier? !x <img"
    )
    assert serious_violations(page) == [] and not overflows(page)
    for _ in range(1 if awaiting == "approval" else 2):
        page.keyboard.press("Tab")
    page.keyboard.type("Fine")
    for key in keys:
        page.keyboard.press(key)
    expect(page.get_by_role("heading")).to_have_text(verdict)
    assert Run.objects.get(kind="agent").answer == reply


def test_a_handlers_link_opens_its_run(page, delivered, sign_in, shop):
    shop.email = "shop@example.com"
    message = delivered(shop, {"task": "echo"}, Result(RunStatus.SUCCEEDED, output={"rows": 12}))
    sign_in(shop)
    page.goto(message["link"])
    expect(page.get_by_role("heading", level=1)).to_have_text("Suppliers")
    expect(page.locator("pre")).to_contain_text('"rows": 12')
