import pytest
from playwright.sync_api import expect

from schedules.operations import run_now
from tasks_app.models import Run, RunStatus
from tests.browser.steps import add_agent, add_schedule, button, fact, shows, work
from tests.support.servers.model_server import Call, Say

SCRIPT = "<script>window.ran = 1</script>"
IMAGE = '<img src="https://tracker.example/a.png" onerror="window.ran = 1">'
HOSTILE = f"{SCRIPT} {IMAGE} [go](javascript:window.ran=1) ![](https://tracker.example/b.png)"


@pytest.fixture(autouse=True)
def agent(page, sign_in, owner, model_server, receiver):
    sign_in(owner)
    tools = {"tools": ["ask_human", "fetch_url"], "needs_approval": ["fetch_url"]}
    return add_agent(model_server, **tools, fetch_networks=["127.0.0.1/32"])


def test_run_now_answer_the_question_and_read_the_transcript(
    page, owner, manager, sign_in, worker, model_server
):
    answer = "## Weather\n\n|City|Degrees|\n|-|-:|\n|**Oslo**|4|"
    model_server.script("tiny", Call("ask_human", {"question": "Which **city**?"}), Say(answer))
    add_schedule(owner)
    page.goto("/")
    button(page, "Run now").click()
    work(page, worker)
    shows(page, "Which city?")
    button(page, "Respond").click()
    shows(page, "helper asks")
    expect(page.locator(".asking strong")).to_have_text("city")
    button(page, "Open run").click()
    expect(page.locator(".notice strong")).to_have_text("city")
    page.go_back()

    sign_in(manager)
    page.reload()
    shows(page, "Only owner can reply here.")
    expect(page.get_by_role("textbox")).to_have_count(0)

    sign_in(owner)
    page.reload()
    page.get_by_label("Your answer").fill("Oslo, please")
    page.keyboard.press("Enter")
    work(page, worker)
    expect(page.locator("td strong")).to_have_text("Oslo")
    expect(page.locator(".bubble")).to_contain_text(
        ["What is new?", "Which city?", "Oslo, please", "Weather"]
    )
    assert model_server.requests[-1].tool_results == ["Oslo, please"]

    button(page, "Open run").click()
    expect(fact(page, "Output").locator("td strong")).to_have_text("Oslo")
    page.go_back()
    button(page, "Open schedule").click()
    shows(page, "30 tokens · $0.02")
    page.get_by_role("link", name="Usage").click()
    expect(page.get_by_role("row", name="Briefing").get_by_role("cell")).to_have_text(
        ["2", "20", "10", "$0.02"]
    )


def test_a_call_is_made_only_once_it_is_approved(page, owner, worker, model_server, receiver):
    calls = [Call("fetch_url", {"url": receiver.url(path)}) for path in ("/first", "/second")]
    model_server.script("tiny", *calls, Say("Fetched."))
    run_now(owner, add_schedule(owner).id)
    worker.drain()
    page.goto(f"/#/conversations/{Run.objects.get().thread_id}")

    expect(page.locator(".asking")).to_contain_text("/first")
    page.get_by_label("Reason").fill("Not that one")
    page.keyboard.press("Enter")
    button(page, "Deny").click()
    work(page, worker)
    expect(page.locator(".asking")).to_contain_text("/second")
    assert "Not that one" in model_server.requests[-1].text and not receiver.requests

    button(page, "Approve").click()
    work(page, worker)
    shows(page, "Fetched.")
    assert [request.path for request in receiver.requests] == ["/second"]


def test_a_chat_is_begun_continued_and_stopped(page, worker, model_server):
    model_server.script("tiny", Say("Hello to you."))
    page.goto("/#/chats")
    page.get_by_label("Message").fill("Hello there")
    button(page, "Start chat").click()
    work(page, worker)
    shows(page, "Hello to you.")

    page.get_by_label("Message").fill("One more thing")
    page.keyboard.press("Enter")
    button(page, "Stop").click()
    expect(page.get_by_label("Message")).to_be_focused()
    assert [run.status for run in Run.objects.order_by("pk")] == [RunStatus.SUCCEEDED, RunStatus.CANCELLED]

    page.get_by_role("link", name="Chats").click()
    page.get_by_role("link", name="Hello there").click()
    expect(page.locator(".bubble")).to_have_text(["Hello there", "Hello to you.", "One more thing"])


def test_markup_in_names_prompts_answers_and_replies_does_nothing(
    page, sign_in, operator, worker, model_server, receiver
):
    model_server.script("tiny", Say(HOSTILE))
    receiver.script("/hook", (200, {"Content-Type": "text/html"}, HOSTILE.encode()))
    report = add_schedule(operator, HOSTILE, prompt=HOSTILE)
    callback = add_schedule(operator, handler_url=receiver.url())
    runs = [run_now(operator, schedule.id) for schedule in (report, callback)]
    worker.drain()
    sign_in(operator)
    page.goto("/")

    # Each screen, and how many times it has the text.
    screens = {
        "schedules": 1,
        f"schedules/{report.id}": 3,
        f"schedules/{callback.id}": 1,
        "usage": 1,
        f"conversations/{Run.objects.get(pk=runs[0].pk).thread_id}": 3,
    }
    for screen, count in screens.items():
        page.goto(f"/#/{screen}")
        expect(page.locator("main").get_by_text(SCRIPT)).to_have_count(count)
        expect(page.locator("main").locator("script, img, a:not([href^='https:'])")).to_have_count(0)
    page.goto(f"/#/schedules/{report.id}/edit")
    for label in ("Name", "Prompt"):
        expect(page.get_by_label(label)).to_have_value(HOSTILE)
    assert page.evaluate("() => window.ran") is None
