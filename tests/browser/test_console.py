import pytest
from playwright.sync_api import expect

from horus_server.console.formats import address
from schedules.models import Schedule
from schedules.operations import run_now
from tasks_app.models import Task
from tests.browser.steps import add_agent, add_schedule, button, shows, work
from tests.support.servers.model_server import Call, Say

SCRIPT = "<script>window.ran = 1</script>"
IMAGE = '<img src="https://tracker.example/a.png" onerror="window.ran = 1">'
HOSTILE = f"{SCRIPT} {IMAGE} [go](javascript:window.ran=1) ![](https://tracker.example/b.png)"


@pytest.fixture(autouse=True)
def agent(page, sign_in, operator, model_server):
    sign_in(operator)
    return add_agent(model_server, tools=["ask_human"])


def test_create_with_preview_run_now_answer_and_read_the_transcript(page, worker, model_server):
    model_server.script(
        "tiny", Call("ask_human", {"question": "Which **city**?"}), Say("It is **4** degrees.")
    )
    page.goto(address(Schedule))
    page.locator(".h-blank").get_by_role("link", name="New schedule").click()
    page.get_by_label("Name").fill("Weather")
    page.get_by_label("Expression").fill("30 9 * * mon")
    expect(page.locator("#preview li")).to_contain_text(["09:30 UTC"] * 3)
    expect(page.locator("#id_handler_url")).to_be_hidden()
    expect(page.locator("#id_starts_at")).to_have_attribute("type", "datetime-local")
    page.locator("#id_agent").select_option("helper")
    page.get_by_label("Prompt").fill("How warm is it?")
    button(page, "Save").click()
    button(page, "Run now").click()
    work(page, worker)

    page.goto("/admin/")
    page.get_by_role("link", name="Answer", exact=True).click()
    expect(page.locator(".h-question strong")).to_have_text("city")
    page.get_by_label("Your answer").fill("Oslo")
    button(page, "Send answer").click()
    shows(page, "Sent your answer")
    worker.drain()
    # The page refreshes itself.
    expect(page.locator(".h-transcript > li")).to_contain_text(
        ["How warm is it?", "city", "Oslo", "It is 4 degrees."]
    )
    expect(page.locator("tfoot td")).to_have_text(["Attempt 1", "20", "0", "10", "$0.0200"])


def test_markup_in_names_prompts_answers_and_replies_does_nothing(
    page, operator, worker, model_server, receiver
):
    model_server.script("tiny", Say(HOSTILE))
    receiver.script("/hook", (200, {"Content-Type": "text/html"}, HOSTILE.encode()))
    report = add_schedule(operator, HOSTILE, prompt=HOSTILE)
    callback = add_schedule(operator, handler_url=receiver.url())
    tasks = [run_now(operator, schedule.id).task_id for schedule in (report, callback)]
    worker.drain()

    for screen in ("/admin/", address(Schedule), *(address(Task, "change", task) for task in tasks)):
        page.goto(screen)
        shows(page, SCRIPT)
        expect(page.locator("#content").locator("img, a[href^='javascript:']")).to_have_count(0)
        assert page.evaluate("() => window.ran") is None
